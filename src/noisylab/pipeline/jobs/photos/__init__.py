"""The jobs behind the photo targets. Each module does the jobs of the kind `photo_` plus its name."""
