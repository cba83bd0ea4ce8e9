"""The job that trains or evaluates one run."""
