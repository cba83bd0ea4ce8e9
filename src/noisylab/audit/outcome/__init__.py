"""What becomes of each photo after an audit and a person's decisions, and `noisylab clean`, which acts on it."""
