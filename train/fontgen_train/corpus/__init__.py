"""The training corpus: preparing it from fonts, storing it, and sampling batches from it."""
