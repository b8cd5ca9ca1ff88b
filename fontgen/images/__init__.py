"""Glyph images: decoding, foreground extraction, segmentation, placement, import and export."""
