"""Geometry of the signed distance fields (SDFs) that the models read and write.

An SDF has shape (SDF_RESOLUTION, SDF_RESOLUTION), with row 0 at the top. Its values are in pixels,
positive inside the glyph and clipped to ±SDF_MAX_DISTANCE. It covers the canvas: the em box plus
a margin, so that a stroke on the edge of the em box keeps both of its sides.
"""

import numpy as np
from fontTools.misc.transform import Identity, Transform
from numpy.typing import NDArray

from fontgen.em import EM_CENTER

SDF = NDArray[np.float32]

SDF_RESOLUTION = 128
SDF_MAX_DISTANCE = 6.0
CANVAS_SIZE = 1080
"""Width and height of the canvas, in font units."""
UNITS_PER_PIXEL = CANVAS_SIZE / SDF_RESOLUTION
FIELD_TO_FONT = Transform(
    UNITS_PER_PIXEL,
    0,
    0,
    -UNITS_PER_PIXEL,
    EM_CENTER[0] - CANVAS_SIZE / 2,
    EM_CENTER[1] + CANVAS_SIZE / 2,
)
"""Maps SDF pixel coordinates (y down) to font units (y up)."""

Bounds = tuple[float, float, float, float]
"""(x_min, y_min, x_max, y_max)."""


def fit_to_canvas(bounds: Bounds, centered: bool, growth: float = 0) -> Transform:
    """Return a transform that maps `bounds` into the canvas, scaling down only if necessary.

    Unless `centered` is true, bounds that already fit get the identity, because a glyph's position
    in the em box is part of its style. `growth` reserves a margin on each side, in font units,
    for later emboldening.
    """
    left, bottom, right, top = bounds
    available_size = CANVAS_SIZE - 4 * UNITS_PER_PIXEL - 2 * growth
    center = ((left + right) / 2, (bottom + top) / 2)
    required_size = 2 * max(abs(edge - EM_CENTER[index % 2]) for index, edge in enumerate(bounds))
    if required_size <= available_size and not centered:
        return Identity
    scale = min(1.0, available_size / max(right - left, top - bottom))
    return Transform().translate(*EM_CENTER).scale(scale).translate(-center[0], -center[1])
