"""Finding and loading users' code."""
