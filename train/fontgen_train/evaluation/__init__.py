"""Evaluation of models on held-out glyphs, against a baseline that uses no network."""
