"""Getting a dataset's files: downloading, finding, unpacking and verifying them."""
