"""Intervals over seeds, and the choice among tuned settings."""
