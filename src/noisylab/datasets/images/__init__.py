"""From image files to pixels, and whether two files are one picture."""
