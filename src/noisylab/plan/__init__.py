"""From params.yaml, presets and tables to jobs, their keys and their paths."""
