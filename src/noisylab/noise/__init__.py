"""Label noise and image corruptions, as functions on arrays."""
