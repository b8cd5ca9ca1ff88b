"""Defects that are detectable in an outline without a source. Lengths are in font units."""

from collections.abc import Iterator

import numpy as np

from fontgen.cell import CANVAS_SIZE
from fontgen.charsets import get_script
from fontgen.checks.measure import measure_outline
from fontgen.checks.strokes import DEFECT_DESCRIPTIONS
from fontgen.em import EM, EM_CENTER
from fontgen.glyph import Finding, Glyph

_MAX_SPECK_AREA = 1400
"""The area of a disk 42 units in diameter."""
_MIN_CLIPPED_LENGTH = 15
_CLIP_BOUNDARIES = ((EM / 2, 0.5), (CANVAS_SIZE / 2, 5.0))
"""(Distance from the em center, tolerance) of the border of an em-box image and of the canvas."""


def detect_contour_defects(glyph: Glyph, descent: float, ascent: float) -> Iterator[Finding]:
    """Yield the `speck` and `clipped` findings of a letter or digit.

    `descent` and `ascent` are the y coordinates beyond which Windows clips glyphs.
    """
    if not glyph.char.isalnum():
        return
    measurements = measure_outline(glyph.outline)
    # A hairline style's dots are small, but no thinner than its strokes.
    max_speck_area = min(_MAX_SPECK_AREA, 0.5 * measurements.stroke_width**2)
    speck_areas = measurements.areas[
        (measurements.areas > 1) & (measurements.areas < max_speck_area)
    ]
    if len(speck_areas) and get_script(glyph.char) != "other":
        yield Finding("speck", DEFECT_DESCRIPTIONS["speck"], 1 + len(speck_areas) / 4)
    y_coordinates = glyph.outline.points[glyph.outline.on_curve, 1]
    overshoot = max(y_coordinates.max() - ascent, descent - y_coordinates.min())
    if overshoot > 2:
        detail = "ink passes the font's Windows ascent or descent"
        yield Finding("clipped", detail, float(1 + overshoot / 50))
    elif get_script(glyph.char) in ("hanzi", "kana", "hangul") and _is_clipped_at_image_border(
        glyph
    ):
        yield Finding("clipped", DEFECT_DESCRIPTIONS["clipped"], 1.5)


def _is_clipped_at_image_border(glyph: Glyph) -> bool:
    """Return whether the outline ends in a line that coincides with one of `_CLIP_BOUNDARIES`."""
    outline = glyph.outline
    points = outline.points - EM_CENTER
    extent = abs(points[outline.on_curve]).max()
    if glyph.advance != EM or not any(
        abs(extent - boundary) <= tolerance for boundary, tolerance in _CLIP_BOUNDARIES
    ):
        return False
    next_indices = np.arange(1, len(points) + 1)
    next_indices[outline.ends - 1] = np.r_[0, outline.ends[:-1]]
    is_on_border = (abs(points) > extent - 0.5) & outline.on_curve[:, None]
    is_long = abs(points[next_indices] - points).max(1) >= _MIN_CLIPPED_LENGTH
    return bool(((is_on_border & is_on_border[next_indices]).any(1) & is_long).any())
