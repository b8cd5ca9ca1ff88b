"""Regularization of traced outlines: axes, stem widths, counters and sidebearings."""
