"""The one loop, with its batch feeds, optimiser, device set-up, diagnostics and checkpoints."""
