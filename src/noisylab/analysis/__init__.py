"""Finished runs, opened from Python or exported as models."""
