"""The regularization step: makes a traced outline as regular as the key glyphs, and no more."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from fontTools.misc.transform import Identity

from fontgen.em import EM
from fontgen.outlines.crossings import find_crossings
from fontgen.outlines.editing import concatenate_outlines
from fontgen.outlines.outline import Outline
from fontgen.outlines.segments import Segments
from fontgen.refinement.regularization.counters import square_small_counters, unify_counters
from fontgen.refinement.regularization.deliberate import drop_deliberate_edges
from fontgen.refinement.regularization.edges import find_edges
from fontgen.refinement.regularization.sidebearings import fit_x_limits
from fontgen.refinement.regularization.stems import compute_edge_offsets
from fontgen.refinement.regularization.straightening import straighten_edges
from fontgen.refinement.regularization.style import RegularityStyle, learn_style

_MAX_KEY_COUNT = 400
"""More key glyphs than this do not change the statistics."""
_SAME_CROSSING_DISTANCE = 25.0


class _Attempt(NamedTuple):
    """The corrections that one attempt applies, beside straightening the least inexact edges."""

    fits_x_limits: bool
    adjusts_stems: bool
    max_wobble_factor: float


_ATTEMPTS = (
    _Attempt(fits_x_limits=True, adjusts_stems=True, max_wobble_factor=np.inf),
    _Attempt(fits_x_limits=True, adjusts_stems=False, max_wobble_factor=np.inf),
    _Attempt(fits_x_limits=True, adjusts_stems=False, max_wobble_factor=0.2),
    _Attempt(fits_x_limits=False, adjusts_stems=True, max_wobble_factor=np.inf),
    _Attempt(fits_x_limits=False, adjusts_stems=False, max_wobble_factor=0.2),
)
"""Tried in order, until one makes no contours cross."""


class Regularizer:
    """Learns the style of `key_outlines`, which `are_traced` if they come from images.

    `is_same_script` is false if the glyphs to regularize are of another script than the keys.
    Instances are immutable and thread-safe.
    """

    def __init__(
        self, key_outlines: Sequence[Outline], are_traced: bool, is_same_script: bool = True
    ) -> None:
        outlines = [outline for outline in key_outlines if outline]
        stride = max(1, -(-len(outlines) // _MAX_KEY_COUNT))
        key_glyphs = [Segments.from_outline(outline) for outline in outlines[::stride]]
        self._style = learn_style(key_glyphs, are_traced, is_same_script) if key_glyphs else None

    def regularize(self, traced: Outline, reused: Outline, advance: int) -> Outline:
        """Return `traced` regularized. `reused` is the rest of the glyph, which does not change.

        The result has no crossing, with itself or with `reused`, that `traced` does not have.
        """
        if not traced or self._style is None:
            return traced
        glyph, contour_count = concatenate_outlines([traced, reused]), len(traced.ends)
        segments = Segments.from_outline(glyph)
        for attempt in _ATTEMPTS:
            outline = _apply_style(segments, contour_count, advance, self._style, attempt)
            if not _has_new_crossing(concatenate_outlines([outline, reused]), glyph):
                return outline
        return traced


def _apply_style(
    segments: Segments, contour_count: int, advance: int, style: RegularityStyle, attempt: _Attempt
) -> Outline:
    """Return the first `contour_count` contours, regularized. The others are fixed context."""
    squares_counters = style.has_square_counters and attempt.adjusts_stems
    # Proportional letters such as f and j overhang by design.
    if attempt.fits_x_limits and advance == EM:
        segments = fit_x_limits(segments, style.x_limits, segments.ends[contour_count - 1])
    if style.to_upright != Identity:
        segments = segments.transformed(style.to_upright)
    if squares_counters:
        segments = square_small_counters(segments, contour_count)
    for rotation, axis in style.axes.items():
        segments, movable_count = segments.rotated(rotation), segments.ends[contour_count - 1]
        wobble_factor = min(axis.tolerance.wobble_factor, attempt.max_wobble_factor)
        tolerance = axis.tolerance._replace(wobble_factor=wobble_factor)
        edges = drop_deliberate_edges(segments, find_edges(segments, tolerance, movable_count))
        if attempt.adjusts_stems:
            offsets = compute_edge_offsets(edges, axis.stems, movable_count)
        else:
            offsets = edges["offset"].tolist()
        segments = straighten_edges(segments, edges, offsets, squares_counters)
        segments = segments.rotated(rotation.conjugate())
    if attempt.adjusts_stems and len(style.axes) == 2:
        segments = unify_counters(segments, contour_count, style.has_square_counters)
    if style.to_upright != Identity:
        segments = segments.transformed(style.to_upright.inverse())
    return segments.to_outline(contour_count)


def _has_new_crossing(outline: Outline, original: Outline) -> bool:
    if not (crossings := find_crossings(outline)):
        return False
    original_crossings = find_crossings(original)
    return not all(
        any(
            contour == original_contour and abs(point - original_point) < _SAME_CROSSING_DISTANCE
            for original_contour, original_point in original_crossings
        )
        for contour, point in crossings
    )
