"""Geometry of closed polygons, in font units with y up.

A polygon is an array of complex vertices with the ink on its left. Edge i runs from vertex i to
vertex i + 1.
"""

from typing import TYPE_CHECKING

import numpy as np
from fontTools.misc.transform import Transform
from numpy.typing import NDArray

if TYPE_CHECKING:
    from fontgen.outlines.outline import Outline

Polygon = NDArray[np.complex128]
Floats = NDArray[np.float64]

EDGE_LENGTH = 9.0
MIN_CORNER_ANGLE = 0.5
"""In radians. A smaller turn is part of a curve."""
_MIN_STEM_LENGTH = 60.0


def flatten_outline(outline: "Outline") -> list[Polygon]:
    """Return the contours as polygons, with curves cut into edges of about `EDGE_LENGTH`."""
    points = outline.points @ np.array([1, 1j])
    polygons = []
    for start, end in zip([0, *outline.ends], outline.ends, strict=False):
        contour, on_curve = np.append(points[start:end], points[start]), outline.on_curve[start:end]
        parts = []
        for index in np.flatnonzero(on_curve):
            if index + 1 == len(on_curve) or on_curve[index + 1]:
                parts.append(contour[index : index + 1])
                continue
            p0, p1, p2, p3 = contour[index : index + 4]
            count = 1 + int(abs(p3 - p0) / EDGE_LENGTH)
            t = np.arange(count) / count
            parts.append((1 - t) ** 3 * p0 + 3 * t * (1 - t) * ((1 - t) * p1 + t * p2) + t**3 * p3)
        polygon = np.concatenate(parts)
        if len(polygon := polygon[abs(get_edges(polygon)) > 1.5]) > 2:
            polygons.append(polygon)
    return polygons


def transform_polygon(polygon: Polygon, transform: Transform) -> Polygon:
    xx, xy, yx, yy, dx, dy = transform
    return polygon.real * complex(xx, xy) + polygon.imag * complex(yx, yy) + complex(dx, dy)


def get_next(values: NDArray) -> NDArray:
    """Return each element's cyclic successor. `np.roll` is several times slower."""
    return np.concatenate((values[1:], values[:1]))


def get_previous(values: NDArray) -> NDArray:
    return np.concatenate((values[-1:], values[:-1]))


def get_edges(polygon: Polygon) -> Polygon:
    return get_next(polygon) - polygon


def to_unit(vectors: Polygon) -> Polygon:
    return vectors / (abs(vectors) + 1e-9)


def compute_area(polygon: Polygon) -> float:
    """Return the signed area, which is negative for a counter."""
    return float(np.vdot(polygon, get_next(polygon)).imag / 2)


def compute_turns(polygon: Polygon) -> Floats:
    """Return the turn at each vertex in radians, which is positive at a convex corner."""
    edges = get_edges(polygon)
    return np.angle(edges * get_previous(edges).conj())


def estimate_stroke_width(polygons: list[Polygon]) -> float:
    """Return the mean stroke width. The factor over 2 allows for terminals and junctions."""
    perimeter = sum(abs(get_edges(polygon)).sum() for polygon in polygons)
    return 2.3 * sum(map(compute_area, polygons)) / (perimeter + 1e-9)


def subdivide_edges(polygon: Polygon) -> Polygon:
    """Return the same shape with edges of about `EDGE_LENGTH`."""
    edges = get_edges(polygon)
    counts = np.maximum(1, (abs(edges) / EDGE_LENGTH).round().astype(int))
    steps = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    return polygon.repeat(counts) + (edges / counts).repeat(counts) * steps


def facet_curves(polygon: Polygon, tolerance: float, max_turn: float) -> Polygon:
    """Replace the curves between corners by chords, with the Douglas-Peucker algorithm.

    A curve that turns by more than `max_turn` radians is kept, and so are stems and bars. Each
    chord is then shifted to enclose the same area as its curve, which keeps a stroke's width even
    where its two sides are cut at different points.
    """
    edges, is_corner = get_edges(polygon), abs(compute_turns(polygon)) > MIN_CORNER_ANGLE
    is_stem = (abs(edges) > _MIN_STEM_LENGTH) & (
        abs(edges.real * edges.imag) < 0.01 * abs(edges) ** 2
    )
    corners = np.flatnonzero(is_corner | is_stem | get_previous(is_stem))
    if len(corners) < 2:
        if max_turn < np.pi:
            return polygon
        x, y = polygon.real, polygon.imag
        corners = np.unique([x.argmax(), y.argmax(), x.argmin(), y.argmin()])

    def simplify_run(run: Polygon) -> list[tuple[complex, float]]:
        """Return each chord's start and outward shift."""
        if len(run) < 3:
            return [(run[0], 0.0)]
        chord = run[-1] - run[0]
        distances = abs(((run - run[0]) * chord.conjugate()).imag) / (abs(chord) + 1e-9)
        farthest = distances.argmax()
        # A long sweep tolerates a larger error than a tight bend before it loses its shape.
        if distances[farthest] <= min(tolerance, 0.14 * abs(chord)):
            return [(run[0], compute_area(run - run[0]) / (abs(chord) + 1e-9))]
        return simplify_run(run[: farthest + 1]) + simplify_run(run[farthest:])

    def facet_run(run: Polygon) -> list[tuple[complex, float]]:
        steps, chord = np.diff(run), run[-1] - run[0]
        # Only one side of a flat sweep, as in 辶, is a single run, so it would become a wedge.
        is_flat = max_turn < np.pi and abs(chord.imag) < 0.45 * abs(chord.real)
        if is_flat or abs(np.angle(steps[1:] * steps[:-1].conj())).sum() > max_turn:
            return [(vertex, 0.0) for vertex in run[:-1]]
        return simplify_run(run)

    ends, doubled = [*corners[1:], corners[0] + len(polygon)], np.tile(polygon, 2)
    runs = (doubled[start : end + 1] for start, end in zip(corners, ends, strict=True))
    chords = (chord for run in runs for chord in facet_run(run))
    vertices, shifts = map(np.array, zip(*chords, strict=True))
    return vertices + _compute_miters(vertices, shifts)


def _compute_miters(polygon: Polygon, offsets: Floats) -> Polygon:
    """Return the move of each vertex to the intersection of its two edges, offset outwards.

    The move is limited at a very sharp or very flat vertex, where the intersection is far away.
    """
    half_turns, previous_offsets = compute_turns(polygon) / 2, get_previous(offsets)
    tangents = get_previous(to_unit(get_edges(polygon))) * np.exp(1j * half_turns)
    outward = (offsets + previous_offsets) / 2 / np.maximum(np.cos(half_turns), 0.25)
    sine = np.copysign(np.maximum(abs(np.sin(half_turns)), 0.2), half_turns)
    return tangents * ((offsets - previous_offsets) / 2 / sine - 1j * outward)


def offset_edges(polygon: Polygon, offsets: Floats) -> Polygon:
    """Move each edge outwards by its offset. Corners are mitered."""
    normals = -1j * to_unit(get_edges(polygon))
    previous_normals = get_previous(normals)
    is_corner = abs(compute_turns(polygon)) > MIN_CORNER_ANGLE
    bisectors, miters = to_unit(previous_normals + normals), _compute_miters(polygon, offsets)
    moves = bisectors * (offsets + get_previous(offsets)) / 2
    if len(corners := np.flatnonzero(is_corner)):
        # Each run slides along itself, or the vertices next to a corner would overtake it.
        slides = [(miters[corners] / (1j * n[corners])).real for n in (previous_normals, normals)]
        knots = np.add.outer(corners, [-0.01, 0.01]).ravel()
        slide = _interpolate_cyclic(
            np.arange(len(polygon)), knots, np.stack(slides, 1).ravel(), len(polygon)
        )
        moves += 1j * bisectors * slide
    return polygon + np.where(is_corner, miters, moves)


def round_corners(
    polygon: Polygon, corners: NDArray[np.intp], radii: Floats, is_chamfer: bool
) -> Polygon:
    """Cut each of `corners` back by its radius along both sides, and join the cuts.

    A radius is limited to half the distance to the neighboring corners.
    """
    lengths = abs(get_edges(polygon))
    arc, perimeter = lengths.cumsum() - lengths, lengths.sum()
    centers = arc[corners]
    gaps = (get_next(centers) - centers - 1e-9) % perimeter
    radii = np.minimum(radii, 0.499 * np.minimum(gaps, get_previous(gaps)))
    starts, ends = (
        _interpolate_cyclic((centers + side * radii) % perimeter, arc, polygon, perimeter)[:, None]
        for side in (-1, 1)
    )
    # A rational quadratic with this middle weight is a circular arc at a right angle.
    t = np.linspace(0, 1, 2 if is_chamfer else 7)
    first, middle, last = (1 - t) ** 2, 2**0.5 * t * (1 - t), t**2
    joins = (first * starts + middle * polygon[corners, None] + last * ends) / (
        first + middle + last
    )
    distances = abs((arc[:, None] - centers + perimeter / 2) % perimeter - perimeter / 2)
    is_kept = (distances > radii).all(1)
    join_arc = (centers[:, None] + (2 * t - 1) * radii[:, None]) % perimeter
    order = np.concatenate((arc[is_kept], join_arc.ravel())).argsort(kind="stable")
    rounded = np.concatenate((polygon[is_kept], joins.ravel()))[order]
    # A radius of 0 gives coincident vertices, at which the corner's turn would be undefined.
    return rounded[abs(get_edges(rounded)) > 1e-6]


def _interpolate_cyclic(x: NDArray, knots: NDArray, values: NDArray, period: float) -> NDArray:
    """As `np.interp` with a period, for sorted `knots`, without the cost of sorting them."""
    padded_knots = np.concatenate((knots[-1:] - period, knots, knots[:1] + period))
    return np.interp(x, padded_knots, np.concatenate((values[-1:], values, values[:1])))
