"""Pretrained networks: fetching them, and reading their weights."""
