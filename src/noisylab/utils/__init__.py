"""Small helpers that know nothing of images or training: files, text, CSV, progress, devices and random streams."""
