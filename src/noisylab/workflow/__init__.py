"""A workspace as a whole: what Snakemake asks of the plan, and the commands that report on it and keep it."""
