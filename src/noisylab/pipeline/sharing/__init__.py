"""What Git and DVC may take from a workspace, and what they must not lose."""
