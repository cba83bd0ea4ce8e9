"""Runs to tables, statistics, figures and the report. Nothing here knows a model."""

RUN_FORMAT = 1
"""Kept apart from the reader of runs, so that an edit to the reader retrains nothing."""
