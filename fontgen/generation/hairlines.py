"""Handling of strokes one or two pixels wide, which break up at the resolution of the SDF."""

import numpy as np
from scipy import ndimage

from fontgen.cell import SDF

MAX_HAIRLINE_HALF_WIDTH = 1.15
"""Half of the mean stroke width, in pixels. The full width is about 18 font units."""
_MIN_HALF_WIDTH = 0.9
"""In pixels. A thinner stroke breaks up along its length."""
_MAX_WIDTH_GAIN = 0.2
_MAX_CONTACTS = 3


def is_hairline(sdf: SDF) -> bool:
    return 0 < estimate_half_width(sdf) < MAX_HAIRLINE_HALF_WIDTH


def thicken_hairlines(sdf: SDF, source: SDF) -> SDF:
    """Return `sdf` with the smallest stroke offset that minimizes the gap count.

    The offset is limited, so that the glyph keeps nearly the weight of the font's other glyphs.
    """
    half_width = estimate_half_width(sdf)
    # All glyphs of a style that is too thin for the SDF are thickened, and so they stay alike.
    deficit = max(_MIN_HALF_WIDTH - half_width, 0)
    max_offset = min(3 * deficit + _MAX_WIDTH_GAIN * half_width, 1)
    offsets = np.linspace(min(1.5 * deficit, max_offset), max_offset, 4, dtype=np.float32)
    candidates = (sdf + offset for offset in offsets)
    return min(candidates, key=lambda candidate: count_gaps(candidate, source))


def estimate_half_width(sdf: SDF) -> float:
    # A stroke's area is its half width times the length of its two edges.
    return int((sdf > 0).sum()) / max(int((abs(sdf) < 0.5).sum()), 1)


def count_gaps(sdf: SDF, source: SDF) -> int:
    """Count the gaps relative to `source`: each one adds a component or opens a counter.

    This complements the stroke checks, which do not detect a gap at a junction.
    """
    component_count, counter_count = _count_components_and_counters(sdf)
    # Strokes that only touch at the source's weight are rightly apart at a lighter one.
    erosion = np.float32(0.6 * estimate_half_width(source))
    counts = np.array([_count_components_and_counters(source - depth) for depth in (0, erosion)])
    if np.abs(counts[1] - counts[0]).sum() > _MAX_CONTACTS:
        counts = counts[:1]  # The erosion has broken the source's own hairlines.
    expected_components, expected_counters = int(counts[:, 0].max()), int(counts[:, 1].min())
    return max(component_count - expected_components, 0) + max(expected_counters - counter_count, 0)


def _count_components_and_counters(sdf: SDF) -> tuple[int, int]:
    foreground = np.pad(sdf > 0, 1)
    # The foreground is 4-connected, because the tracer may separate diagonal neighbors.
    return ndimage.label(foreground)[1], ndimage.label(~foreground, np.ones((3, 3)))[1] - 1
