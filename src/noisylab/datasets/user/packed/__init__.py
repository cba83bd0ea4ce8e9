"""Images that are packed into other files: ZIP and tar archives, WebDataset shards and Parquet."""
