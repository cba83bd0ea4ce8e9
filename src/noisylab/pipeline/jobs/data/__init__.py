"""The jobs that fetch datasets and weights, and write shards, noise and features."""
