"""A user's own images: their folders, label lists, splits and decisions."""
