"""The default architecture: a layout network and a stroke network that edit the source glyph."""
