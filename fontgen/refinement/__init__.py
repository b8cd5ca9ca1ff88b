"""The outline stage: makes traced outlines agree with the key glyphs. It does not import torch."""
