"""What a table can show of a run. A new measure is listed in `catalogue` and computed in `run_values`."""
