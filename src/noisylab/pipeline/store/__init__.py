"""Artefacts on disk: where they lie, what they were made from, and whether they are whole."""
