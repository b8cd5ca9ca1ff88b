"""Reuse of the designer's terminals, serifs, hooks and corners in traced contours."""
