"""Glyph generation from references and source fonts: the only stage of `make` that needs torch."""
