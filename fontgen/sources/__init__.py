"""Source fonts, which supply the content glyphs as outlines and signed distance fields."""
