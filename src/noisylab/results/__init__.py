"""Runs to tables, statistics, figures and the report. Nothing here knows a model."""
