"""The review page, and the decisions that a person makes on it."""
