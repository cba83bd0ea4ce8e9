"""Which samples are trained on, and how they become batches."""
