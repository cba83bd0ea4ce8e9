"""Scores for labels and images, and duplicates. These are functions on arrays, and know no file."""
