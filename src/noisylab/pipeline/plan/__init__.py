"""From the cells of tables to jobs, their keys and their paths."""
