"""The networks that restyle source glyphs, and the storage of their weights."""
