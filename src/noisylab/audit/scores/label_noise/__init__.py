"""The steps from features to label scores, which `scores.labels` runs in turn."""
