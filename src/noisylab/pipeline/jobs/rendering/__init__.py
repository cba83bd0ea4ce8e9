"""The job that writes a table, a figure or the report."""
