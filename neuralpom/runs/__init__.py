"""Training runs: their folders, progress and checkpoints."""
