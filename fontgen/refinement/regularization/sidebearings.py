"""Horizontal compression of a full-width glyph that is wider than the key glyphs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fontgen.em import EM
from fontgen.outlines.segments import Segments

_MIN_REPRESENTATIVE_COUNT = 50
"""Fewer key glyphs may all be narrow, so that their sidebearings are no limit for the others."""
_MAX_SIDEBEARING, _MAX_UNREPRESENTATIVE_SIDEBEARING = 30.0, 10.0
_MIN_SCALE = 0.9


def learn_x_limits(key_glyphs: Sequence[Segments]) -> tuple[float, float]:
    """Return the range of x that nearly all key glyphs stay within. It may exceed the advance."""
    x_coordinates = [glyph.sample().real for glyph in key_glyphs]
    key_sidebearings = [(x.min(), EM - x.max()) for x in x_coordinates]
    extreme, frequent = np.quantile(key_sidebearings, [0.02, 0.2], axis=0)
    # An overhang collides with the adjacent glyph, so a rare one is no precedent.
    sidebearings = np.maximum(extreme, np.minimum(frequent, 0))
    if len(key_glyphs) >= _MIN_REPRESENTATIVE_COUNT:
        left, right = np.minimum(sidebearings, _MAX_SIDEBEARING)
    else:
        left = right = min(sidebearings.min(), _MAX_UNREPRESENTATIVE_SIDEBEARING)
    return float(left), float(EM - right)


def fit_x_limits(segments: Segments, limits: tuple[float, float], movable_count: int) -> Segments:
    """Scale the first `movable_count` segments into `limits`. A side within its limit stays put."""
    x_coordinates = segments.sample()[:movable_count].real
    x_min, x_max = x_coordinates.min(), x_coordinates.max()
    left_excess, right_excess = max(limits[0] - x_min, 0), max(x_max - limits[1], 0)
    excess = left_excess + right_excess
    if excess < 1:
        return segments
    pivot = (x_max * left_excess + x_min * right_excess) / excess
    scale = max(1 - excess / max(x_max - x_min, 1), _MIN_SCALE)
    controls = segments.controls.copy()
    controls.real[:movable_count] = pivot + (controls.real[:movable_count] - pivot) * scale
    return replace(segments, controls=controls)
