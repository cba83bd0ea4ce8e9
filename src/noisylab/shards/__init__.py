"""Write, verify and read WebDataset tars."""
