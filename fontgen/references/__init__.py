"""Style references: glyph coverage in the em box, from the user's images or from a font."""
