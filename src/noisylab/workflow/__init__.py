"""What Snakemake needs beyond the rules."""

import gc

# All that Snakemake has imported lives on. Searching it for garbage would add a twentieth to a call with nothing to do.
gc.freeze()
