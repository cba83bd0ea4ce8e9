"""What is needed to open what earlier releases stored, and nothing else."""
