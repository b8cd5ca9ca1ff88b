"""One module per command, each a short list of stages. Only glyph generation imports torch."""
