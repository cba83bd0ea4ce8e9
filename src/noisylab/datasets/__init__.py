"""One reader for each source of images. `registry` lists them and `source` says what they give."""
