"""The HTML report over all tables."""
