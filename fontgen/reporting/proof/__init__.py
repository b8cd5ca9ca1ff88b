"""The proof: a self-contained HTML specimen of a font, with the findings of the checks."""
