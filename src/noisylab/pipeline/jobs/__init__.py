"""What every job shares, and one module for each kind of job."""
