"""Training: corpora, objectives, the loop and its checkpoints."""
