"""The names that the columns of the CSV files and of `load_runs` have, which no plug-in's metric can take."""

import re

from noisylab.results.measures.catalogue import MEASURES

_FIXED = """
    preset epoch_scale modified dataset test_set noise method form recipe recipe_differences members features varied
    setting status seed seeds seeds_pending seeds_diverged key privileged partial_data not_reproduced baseline
    paired_seeds tuned_on validation chosen epochs selected_epoch shortfall mean rank worst_shortfall
    worst_shortfall_rank current validation_last validation_selected epochs_trained has_predictions variant tables
    finished path train_size test_size imbalance severity
"""


def is_taken(name: str) -> bool:
    derived = re.fullmatch(r"published_.*|.*_(std|diff|diff_low|diff_high)", name)
    return name in MEASURES or name in _FIXED.split() or derived is not None
