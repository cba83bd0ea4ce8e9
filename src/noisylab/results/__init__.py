"""Runs to tables, statistics, figures and the report. Nothing here knows a model."""

RUN_FORMAT = 1
"""Kept apart from the reader of runs, so that an edit to the reader retrains nothing."""
PREDICTIONS, PROBABILITIES = "predictions.npz", "probabilities.npz"
"""A run's files with its last epoch's predictions on the test sets. Runs of 0.1.0 and 0.2.0 lack them."""
