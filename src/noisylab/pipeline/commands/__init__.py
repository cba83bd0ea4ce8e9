"""The commands that inspect or change a workspace."""
