"""The square region of glyph space that an image covers."""

from typing import NamedTuple

import numpy as np
from fontTools.misc.transform import Transform

from fontgen.em import EM, EM_BOTTOM, EM_TOP
from fontgen.outlines.outline import Outline

_MAX_OVERSHOOT = 10
"""Font units by which an outline may exceed the em box before its viewport is enlarged."""


class Viewport(NamedTuple):
    """A square in font units, with y up."""

    left: int
    top: int
    size: int

    def get_font_to_pixels(self, resolution: int) -> Transform:
        """Return the transform from font units to an image of `resolution` rows, with y down."""
        scale = resolution / self.size
        return Transform().scale(scale, -scale).translate(-self.left, -self.top)

    def get_pixels_to_font(self, resolution: int) -> Transform:
        """Return the inverse of `get_font_to_pixels`."""
        units_per_pixel = self.size / resolution
        return Transform(units_per_pixel, 0, 0, -units_per_pixel, self.left, self.top)


EM_VIEWPORT = Viewport(0, EM_TOP, EM)


def fit_viewport(outline: Outline) -> Viewport:
    """Return the em box, enlarged if `outline` exceeds it, as descenders and accents do."""
    minimum = np.floor(np.minimum(outline.points.min(axis=0), (0, EM_BOTTOM))).astype(int)
    maximum = np.ceil(np.maximum(outline.points.max(axis=0), (EM, EM_TOP))).astype(int)
    size = int((maximum - minimum).max())
    if size <= EM + _MAX_OVERSHOOT:
        return EM_VIEWPORT
    return Viewport(int(minimum[0]), int(maximum[1]), size)
