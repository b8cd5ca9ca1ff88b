"""Detection of defective glyphs, by comparing each with its source and with similar glyphs."""
