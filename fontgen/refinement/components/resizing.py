"""Resizing of an outline that keeps its point structure, its stem widths and its smooth nodes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fontgen.outlines.geometry import Points, to_complex
from fontgen.outlines.outline import Outline
from fontgen.refinement.components.boundary import SAMPLE_SPACING, Boundary

_BIN_SIZE = 4.0
_MIN_STEM_COSINE = 0.9
"""Edges within 25° of an axis can bound a stem."""
_MAX_STEM_RATIO = 2.2
"""The width of the widest stem, as a multiple of the mean stroke width."""
_STIFFNESS_PER_UNIT = 0.06
"""A stem 300 units long is stretched a nineteenth as much as the space beside it."""
_MAX_SMOOTH_SINE = 0.06
_READ_PRECISION = 0.3
"""Skia returns the coordinates of a font with an error of up to this many font units."""


def resize_outline(
    outline: Outline, boundary: Boundary, growth: complex, stroke_width: float
) -> Outline:
    """Return `outline`, whose samples are `boundary`, enlarged by `growth` in width and height.

    The lower left corner of its box moves to the origin, to the nearest unit. An outline on the
    integer grid stays on it. Quadratic curves stay quadratic, and their implied on-curve points
    stay implied, so that a TrueType font gets the designer's points back.
    """
    original, on_curve = to_complex(outline.points), outline.on_curve
    following = np.arange(1, len(original) + 1)
    following[outline.ends - 1] = [0, *outline.ends[:-1]]
    preceding = following.argsort()

    # Both handles of a degree-elevated curve are represented by its quadratic control point.
    anchors = np.where(on_curve[preceding], preceding, following)
    elevated = 1.5 * original - 0.5 * original[anchors]
    siblings = np.where(on_curve[preceding], following, preceding)
    is_quadratic = ~on_curve & (abs(elevated - elevated[siblings]) < 0.01)
    nodes = np.where(is_quadratic, (elevated + elevated[siblings]) / 2, original)
    before, after = nodes - nodes[preceding], nodes[following] - nodes
    is_implied = is_quadratic[preceding] & is_quadratic[following] & on_curve
    is_implied &= abs(after - before) < 2 * _READ_PRECISION
    is_on_grid = (abs(nodes - nodes.round())[~is_implied] < _READ_PRECISION).all()

    moved: NDArray[Any] = nodes + _compute_shifts(nodes, boundary, growth.real, stroke_width, 1)
    moved = moved + 1j * _compute_shifts(nodes, boundary, growth.imag, stroke_width, 1j)
    moved -= np.round(boundary.box.center - boundary.box.size / 2)
    if growth:
        # A smooth node between two curves keeps its ratio along the line between its handles.
        turn = after * before.conj()
        is_smooth = on_curve & ~on_curve[preceding] & ~on_curve[following]
        is_smooth &= abs(turn.imag) < _MAX_SMOOTH_SINE * turn.real
        ratios = abs(before) / (abs(before) + abs(after) + 1e-9)
        interpolated = moved[preceding] + ratios * (moved[following] - moved[preceding])
        moved = np.where(is_smooth, interpolated, moved)
    if is_on_grid:
        moved = moved.round()
    moved = np.where(is_implied, (moved[preceding] + moved[following]) / 2, moved)
    moved = np.where(is_quadratic, (2 * moved + moved[anchors]) / 3, moved)
    order = _start_at_explicit_nodes(outline.ends, on_curve & ~is_implied)
    return Outline(np.column_stack([moved.real, moved.imag])[order], on_curve[order], outline.ends)


def _compute_shifts(
    nodes: Points, boundary: Boundary, growth: float, stroke_width: float, axis: complex
) -> NDArray[np.float64]:
    """Return the shift of `nodes` along `axis` (1 or 1j) that adds `growth` between the stems."""
    if not growth:
        return np.zeros(len(nodes))
    points, tangents = boundary.points / axis, boundary.tangents / axis
    near_edges = points[tangents.imag < -_MIN_STEM_COSINE]
    far_edges = points[tangents.imag > _MIN_STEM_COSINE]
    spans = far_edges - near_edges[:, None]
    is_opposite = (abs(spans.imag) < 0.6 * SAMPLE_SPACING) & (spans.real > 0)
    widths = np.where(is_opposite, spans.real, np.inf).min(1, initial=np.inf)
    is_stem = widths < _MAX_STEM_RATIO * stroke_width
    starts, ends = near_edges.real[is_stem], (near_edges.real + widths)[is_stem]

    center, half_size = (boundary.box.center / axis).real, abs((boundary.box.size / axis).real) / 2
    bin_count = int(2 * half_size / _BIN_SIZE) + 1
    edges = np.linspace(center - half_size, center + half_size, bin_count + 1)
    is_covered = (edges[1:, None] > starts) & (edges[:-1, None] < ends)
    compliance = 1 / (1 + _STIFFNESS_PER_UNIT * SAMPLE_SPACING * is_covered.sum(1))
    shifts = np.r_[0, compliance.cumsum()] * (growth / compliance.sum())
    return np.interp((nodes / axis).real, edges, shifts)


def _start_at_explicit_nodes(
    ends: NDArray[np.int64], is_explicit: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Return a point order in which no contour starts at an implied point, if it has another."""
    contours = np.split(np.arange(len(is_explicit)), ends[:-1])
    return np.concatenate([np.roll(points, -is_explicit[points].argmax()) for points in contours])
