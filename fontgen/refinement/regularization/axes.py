"""Learning of the style's two axes, and of how strictly its key glyphs follow each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fontgen.outlines.segments import Segments
from fontgen.refinement.regularization.edges import (
    MAX_EXACT_DEVIATION,
    MAX_WOBBLE,
    MIN_LONG_LINE_LENGTH,
    Edges,
    Tolerance,
    find_edges,
    list_facing_edges,
)
from fontgen.refinement.regularization.slots import compute_square_slot_fraction
from fontgen.refinement.regularization.stems import MAX_STEM_WIDTH, StemStyle, StemWidth

_CANDIDATE_SLOPES = np.linspace(-0.36, 0.36, 361)
"""Slants of up to 20°."""
_MIN_AXIS_FRACTION = 0.1
"""The style has an axis if this fraction of the contours' extent along it is exactly on it."""
_WOBBLE_FACTORS = (0.4, 0.7, 1.0, 1.5, 2.2)
_MAX_ALTERED_FRACTION, _MAX_ALTERED_TRACED_FRACTION = 0.14, 0.2
"""A wobble factor is valid if it would straighten at most this fraction of the key edges."""
_LINE_SLOPES = (0.02, 0.055)
_MIN_WIDTH_FRACTION = 0.05
"""The fraction of the stems' length that makes a width one of the style's."""
_MIN_REPRESENTATIVE_COUNT = 200
"""With fewer stems, the key glyphs may lack the widths and gaps of dense glyphs."""
_MAX_OPENED_GAP = 28.0


@dataclass(frozen=True)
class AxisStyle:
    """What the key glyphs do along one axis."""

    tolerance: Tolerance
    stems: StemStyle
    square_slot_fraction: float
    """The fraction of the gaps between two edges that are closed by a single line."""


def estimate_slope(key_glyphs: Sequence[Segments]) -> float:
    """Return the slope near the x axis on which the key glyphs have the most line length."""
    chords = np.concatenate([glyph.chords[glyph.is_line] for glyph in key_glyphs])
    chords = chords[(abs(chords.real) >= 60) & (abs(chords.imag) <= 0.4 * abs(chords.real))]
    lengths, slopes = abs(chords.real), chords.imag / chords.real

    def select_inliers(slope: float) -> NDArray[np.bool_]:
        return abs(slopes - slope) * lengths <= MAX_EXACT_DEVIATION

    scores = np.array([lengths[select_inliers(slope)].sum() for slope in _CANDIDATE_SLOPES])
    if lengths[select_inliers(0)].sum() >= 0.7 * scores.max():
        return 0.0
    is_inlier = select_inliers(_CANDIDATE_SLOPES[scores.argmax()])
    return float(np.average(slopes[is_inlier], weights=lengths[is_inlier] ** 2))


def learn_axis_style(
    key_glyphs: Sequence[Segments], are_traced: bool, is_same_script: bool
) -> AxisStyle | None:
    """Return the style along the x axis, or None if the key glyphs do not follow that axis.

    The tolerance is the largest under which the key glyphs themselves would hardly change. A style
    with flared or tapered strokes therefore gets a smaller one than a geometric style.
    """

    def find_key_edges(tolerance: Tolerance) -> list[Edges]:
        return [find_edges(glyph, tolerance, len(glyph.is_line)) for glyph in key_glyphs]

    edges_by_glyph = find_key_edges(Tolerance(_WOBBLE_FACTORS[0], 0.0))
    edges = np.concatenate(edges_by_glyph)
    exact_length = (edges["x_max"] - edges["x_min"])[edges["deviation"] <= MAX_EXACT_DEVIATION]
    total_length = sum(abs(glyph.chords.real).sum() for glyph in key_glyphs)
    if exact_length.sum() <= _MIN_AXIS_FRACTION * total_length:
        return None
    stems = _learn_stem_style(edges_by_glyph)

    max_fraction = _MAX_ALTERED_TRACED_FRACTION if are_traced else _MAX_ALTERED_FRACTION
    wobble_factor = _WOBBLE_FACTORS[0]
    for factor in _WOBBLE_FACTORS[1:] if is_same_script else ():
        if (
            factor * MAX_WOBBLE > 4 + 0.25 * stems.median_width
            or _compute_inexact_fraction(find_key_edges(Tolerance(factor, 0.0)), 20) > max_fraction
        ):
            break
        wobble_factor = factor
    line_slope = 0.0
    for slope in _LINE_SLOPES:
        lines = find_key_edges(Tolerance(1e-6, slope))
        if _compute_inexact_fraction(lines, MIN_LONG_LINE_LENGTH) <= max_fraction:
            line_slope = slope
    return AxisStyle(
        Tolerance(wobble_factor, line_slope),
        stems,
        compute_square_slot_fraction(key_glyphs, edges_by_glyph),
    )


def _compute_inexact_fraction(edges_by_glyph: list[Edges], min_length: float) -> float:
    edges = np.concatenate(edges_by_glyph)
    lengths = edges["x_max"] - edges["x_min"]
    weights = np.sqrt(lengths) * (lengths >= min_length)
    return float(weights[edges["deviation"] > MAX_EXACT_DEVIATION].sum() / max(weights.sum(), 1))


def _learn_stem_style(edges_by_glyph: list[Edges]) -> StemStyle:
    stem_rows: list[tuple[float, float]] = []
    gap_rows: list[tuple[float, float]] = []
    for edges in edges_by_glyph:
        offsets = edges["offset"].tolist()
        for rows, pairs in zip((stem_rows, gap_rows), list_facing_edges(edges), strict=True):
            rows += [(offsets[j] - offsets[i], length) for (i, j), length in pairs.items()]
    widths, lengths = np.array(stem_rows).reshape(-1, 2).T
    is_stem = (widths > 0) & (widths <= MAX_STEM_WIDTH)
    widths, lengths = widths[is_stem], lengths[is_stem]
    if not len(widths):
        return StemStyle((), 60.0, 0.0)
    is_representative = len(widths) >= _MIN_REPRESENTATIVE_COUNT
    min_gap = _MAX_OPENED_GAP
    if gap_rows:
        gaps, gap_lengths = np.array(gap_rows).T
        min_gap = min(min_gap, _compute_quantile(gaps, gap_lengths, 0.1))
    return StemStyle(
        _find_frequent_widths(widths, lengths, is_representative),
        _compute_quantile(widths, lengths, 0.5),
        min_gap if is_representative else 0.75 * min_gap,
    )


def _compute_quantile(
    values: NDArray[np.float64], weights: NDArray[np.float64], fraction: float
) -> float:
    return float(np.quantile(values, fraction, weights=weights, method="inverted_cdf"))


def _find_frequent_widths(
    widths: NDArray[np.float64], lengths: NDArray[np.float64], is_representative: bool
) -> list[StemWidth]:
    """Return the peaks of the length-weighted histogram of `widths`, highest first."""
    histogram = np.bincount(widths.round().astype(int), lengths, MAX_STEM_WIDTH + 1)
    frequent_widths: list[StemWidth] = []
    while True:
        smoothed = np.convolve(histogram, [0.5, 0.9, 1, 0.9, 0.5], "same")
        width = int(smoothed.argmax())
        if smoothed[width] < _MIN_WIDTH_FRACTION * lengths.sum():
            return frequent_widths
        distances, peak_radius = abs(widths - width), 2 + 0.02 * width
        histogram[abs(np.arange(len(histogram)) - width) <= 1.5 * peak_radius] = 0
        capture_range = peak_radius
        # A width with no other near it is the only one that a stem in that range can mean.
        for radius in (0.08 * width, 0.15 * width, 0.25 * width) if is_representative else ():
            if lengths[distances <= peak_radius].sum() >= 0.88 * lengths[distances <= radius].sum():
                capture_range = max(radius, peak_radius)
        frequent_widths.append(StemWidth(width, capture_range))
