"""RandAugment on whole batches."""
