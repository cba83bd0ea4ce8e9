"""What the rows and columns of a label list mean, whatever its format."""
