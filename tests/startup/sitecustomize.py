"""For the commands that tests start, which spend up to a third of their time collecting among what they import."""

import atexit
import gc
import os

gc.set_threshold(100_000)
atexit.register(gc.freeze)

if "NOISYLAB_TEST_FORK_SERVER" in os.environ and "SLURM_JOB_ID" not in os.environ:  # A cluster must own its jobs.
    import forking

    forking.hand_over()
