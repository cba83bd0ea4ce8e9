"""A module for each format of a label list. Each gives grids of text, and knows nothing of what the columns mean."""
