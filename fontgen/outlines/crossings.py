"""Detection of the points where an outline intersects or touches itself."""

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_entry
from fontgen.outlines.geometry import Points, cross, evaluate_bezier, to_complex
from fontgen.outlines.outline import Outline
from fontgen.outlines.quadratic import to_quadratic

_CHORDS_PER_CUBIC = 8


def find_crossings(outline: Outline) -> list[tuple[int, complex]]:
    """Return (contour index, approximate point) twice per intersection: once for each segment.

    Tests the cubic outline first and then its TrueType form, which deviates by up to one font unit.
    """
    return _find_intersections(
        outline.points, outline.on_curve, outline.ends, is_cubic=True
    ) or _find_intersections(*to_quadratic(outline), is_cubic=False)


def _find_intersections(
    coordinates: NDArray[np.float64] | NDArray[np.int64],
    on_curve: NDArray[np.bool_],
    ends: NDArray[np.int64],
    is_cubic: bool,
) -> list[tuple[int, complex]]:
    points = to_complex(coordinates)
    capacity = _CHORDS_PER_CUBIC * len(points)
    vertices, links = np.empty(capacity, np.complex128), np.empty((capacity, 2), np.int64)
    vertex_count = _flatten_contours(points, on_curve, ends, is_cubic, vertices, links)
    starts, links = vertices[:vertex_count], links[:vertex_count]
    min_xs = np.minimum(starts.real, starts.real[links[:, 0]])
    intersections = np.full(vertex_count, np.nan, np.complex128)
    if not _sweep_edges(starts, links, min_xs, min_xs.argsort(), intersections):
        return []
    is_intersected = ~np.isnan(intersections)
    return list(
        zip(links[is_intersected, 1].tolist(), intersections[is_intersected].tolist(), strict=True)
    )


@jit_entry
def _flatten_contours(
    points: Points,
    on_curve: NDArray[np.bool_],
    ends: NDArray[np.int64],
    is_cubic: bool,
    vertices: Points,
    links: NDArray[np.int64],
) -> int:
    """Fill `vertices` with the contours as polylines, and return the vertex count.

    Each row of `links` receives a vertex's successor index and contour index.
    """
    vertex_count = start = 0
    for contour in range(len(ends)):
        end, first_vertex = ends[contour], vertex_count
        for i in range(start, end):
            next_index = i + 1 if i + 1 < end else start
            p0 = p1 = p2 = p3 = points[i]
            if on_curve[i] and on_curve[next_index]:
                chord_count = 1
            elif is_cubic and on_curve[i]:
                p1, p2, p3 = points[i + 1], points[i + 2], points[i + 3 if i + 3 < end else start]
                chord_count = _CHORDS_PER_CUBIC
            elif not is_cubic and not on_curve[i]:
                p0 = points[i - 1] if on_curve[i - 1] else (points[i - 1] + p0) * 0.5
                p3 = points[next_index] if on_curve[next_index] else (points[next_index] + p3) * 0.5
                p1, p2 = p1 + (p0 - p1) * (1 / 3), p2 + (p3 - p2) * (1 / 3)
                chord_count = _CHORDS_PER_CUBIC // 2
            else:
                continue
            for chord in range(chord_count):
                vertices[vertex_count] = evaluate_bezier(p0, p1, p2, p3, chord / chord_count)
                links[vertex_count, 0], links[vertex_count, 1] = vertex_count + 1, contour
                vertex_count += 1
        links[vertex_count - 1, 0] = first_vertex
        start = end
    return vertex_count


@jit_entry
def _sweep_edges(
    vertices: Points,
    links: NDArray[np.int64],
    min_xs: NDArray[np.float64],
    order: NDArray[np.int64],
    intersections: Points,
) -> bool:
    """Store each edge's intersection point in `intersections`, and return whether there is any.

    `order` sorts the edges by `min_xs`, so only edges whose x ranges overlap are tested.
    """
    has_intersection = False
    for rank in range(len(order)):
        i = order[rank]
        a, b = vertices[i], vertices[links[i, 0]]
        max_x = a.real if a.real > b.real else b.real
        min_y, max_y = (a.imag, b.imag) if a.imag < b.imag else (b.imag, a.imag)
        for other_rank in range(rank + 1, len(order)):
            j = order[other_rank]
            if min_xs[j] > max_x:
                break
            c, d = vertices[j], vertices[links[j, 0]]
            if (c.imag < min_y and d.imag < min_y) or (c.imag > max_y and d.imag > max_y):
                continue
            if links[i, 0] == j or links[j, 0] == i:
                continue
            c_offset, d_offset = cross(b - a, c - a), cross(b - a, d - a)
            if c_offset * d_offset <= 0 and cross(d - c, a - c) * cross(d - c, b - c) <= 0:
                fraction = c_offset / (c_offset - d_offset) if c_offset != d_offset else 0.0
                intersections[i] = intersections[j] = c + (d - c) * fraction
                has_intersection = True
    return has_intersection
