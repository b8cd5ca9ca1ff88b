"""Extraction of a scalar field's zero level set as closed polygons, by marching squares.

Positive pixels are foreground. Compiled functions take the padded field flattened, so `outward`
(toward the background) and `forward` (along the contour) are offsets of a flat pixel index.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_entry, jit_helper
from fontgen.outlines.geometry import Points, clamp, cross, norm

SAMPLE_SPACING = 0.5
"""Arc length between the samples of a contour, in tolerance units."""

_PADDING = 2
_CLEARANCE = 0.15
"""Minimum distance, in pixels, from a pixel center to edges that pass on both sides of it."""
_MIN_SAMPLE_COUNT = 12


def extract_zero_contours(field: NDArray[np.float32]) -> tuple[Points, list[int], list[float]]:
    """Return all vertices in pixel coordinates, and each polygon's end index and signed area.

    End indices are exclusive. Areas are in square pixels, and negative for holes. The foreground
    lies to the left of the contour's direction as the image is displayed, with y down.
    """
    height, width = field.shape
    # NaN is background, and puts the zero crossing halfway between pixels: on the array border.
    padded = np.full((height + 2 * _PADDING, width + 2 * _PADDING), np.nan, np.float32)
    padded[_PADDING:-_PADDING, _PADDING:-_PADDING] = field
    foreground = padded > 0
    left_edges = np.flatnonzero(foreground.ravel()[1:] > foreground.ravel()[:-1]) + 1
    capacity = 4 * (len(left_edges) + np.count_nonzero(foreground[1:] > foreground[:-1]))
    vertices = np.empty(capacity, np.complex128)
    ends, areas = np.empty(len(left_edges), np.int64), np.empty(len(left_edges))
    is_coverage = bool(abs(field).max(initial=0) <= 0.5)
    polygon_count = _trace_polygons(
        padded.ravel(),
        padded.shape[1],
        is_coverage,
        left_edges,
        foreground.ravel(),
        vertices,
        ends,
        areas,
    )
    return (
        vertices[: ends[polygon_count - 1] if polygon_count else 0],
        ends[:polygon_count].tolist(),
        areas[:polygon_count].tolist(),
    )


def is_one_bit(field: NDArray[np.float32]) -> bool:
    """Return whether `field` is `coverage - 0.5` of an image without anti-aliasing."""
    return bool(field.size and abs(field.flat[0]) == 0.5 and (abs(field) == 0.5).all())


def smooth_aliasing(polygon: Points, max_displacement: float) -> Points:
    """Smooth `polygon`, moving no vertex more than `max_displacement` to preserve corners."""
    smoothed = polygon
    for _ in range(16):
        displacement = (np.roll(smoothed, 1) + 2 * smoothed + np.roll(smoothed, -1)) / 4 - polygon
        smoothed = polygon + displacement / np.maximum(abs(displacement) / max_displacement, 1)
    return smoothed


def resample_polygon(polygon: Points) -> Points:
    """Return samples about `SAMPLE_SPACING` apart along `polygon`, with the sequence repeated once.

    For n distinct samples, every index from -2n to 2n - 1 is valid, so no loop needs to wrap
    around.
    """
    samples = np.empty(2 * (3 * len(polygon) + _MIN_SAMPLE_COUNT), np.complex128)
    return samples[: 2 * _fill_samples(polygon, samples)]


@jit_helper
def _interpolate_zero_crossing(
    field: NDArray[np.float32], is_coverage: bool, inside_index: int, outward: int
) -> float:
    """Return the edge's distance, 0 to 1, from a foreground pixel center along `outward`."""
    inside, outside = field[inside_index], field[inside_index + outward]
    slope = inside - outside
    if is_coverage and slope > 0.5:
        # Coverage saturates within a pixel of a sharp edge, so the total coverage of the two pixels
        # gives the edge's position.
        return inside + outside + 0.5
    fraction = inside / slope
    # Across a hairline the field peaks between two pixels, and linear interpolation would thin the
    # stroke. The slope on the background side is unaffected. Narrow gaps are the mirror case.
    inner_slope, outer_slope = (
        field[inside_index - outward] - inside,
        outside - field[inside_index + 2 * outward],
    )
    if inner_slope < 0 and outer_slope > slope:
        fraction = 1 + outside / outer_slope
    elif outer_slope < 0 and inner_slope > slope:
        fraction = inside / inner_slope
    return fraction if 0 <= fraction <= 1 else 0.5


@jit_helper
def _enforce_clearance(
    field: NDArray[np.float32], inside_index: int, outward: int, forward: int, fraction: float
) -> float:
    """Return `fraction`, kept `_CLEARANCE` from a pixel center that has an edge on its other side.

    Two edges any closer would touch after rounding to font units.
    """
    outside_index = inside_index + outward
    if fraction < _CLEARANCE and (
        field[inside_index - outward] <= 0
        or (field[inside_index - forward] <= 0 and field[inside_index + forward] <= 0)
    ):
        return _CLEARANCE
    if fraction > 1 - _CLEARANCE and (
        field[outside_index + outward] > 0
        or (field[outside_index - forward] > 0 and field[outside_index + forward] > 0)
    ):
        return 1 - _CLEARANCE
    return fraction


@jit_helper
def _find_corner_vertex(
    inside: float, outside: float, inside_next: float, outside_next: float
) -> tuple[float, float]:
    """Return an extra vertex for a marching-squares cell in which the edge cuts off one corner.

    The chord alone can cut 0.7 pixel off a sharp corner, making it indistinguishable from a round
    one; the bilinear interpolant separates the two. The arguments are the field values on each side
    of the edge, at the current pixel and one step forward. The result is the vertex's (outward,
    forward) offset from the inside pixel, or (-1, -1) if the edge stays near the chord.
    """
    if inside_next > 0 and outside_next > 0:
        isolated, opposite, left, right, isolated_offset = (
            outside,
            inside_next,
            inside,
            outside_next,
            1.0,
        )
    elif inside_next <= 0 and outside_next <= 0:
        isolated, opposite, left, right, isolated_offset = (
            inside,
            outside_next,
            outside,
            inside_next,
            0.0,
        )
    else:
        return -1.0, -1.0
    # Along the diagonal from the isolated corner, the field is isolated + slope * t +
    # quadratic_term * t * t.
    slope, quadratic_term = left + right - 2 * isolated, isolated + opposite - left - right
    if abs(quadratic_term) < 0.12 * abs(slope):
        return -1.0, -1.0
    t = 2 * abs(isolated) / (abs(slope) + math.sqrt(slope * slope - 4 * quadratic_term * isolated))
    if not 0 <= t <= 1:
        return -1.0, -1.0
    t = clamp(t, 0.0, 1 - _CLEARANCE)
    return abs(isolated_offset - t), t


@jit_entry
def _trace_polygons(
    field: NDArray[np.float32],
    width: int,
    is_coverage: bool,
    left_edges: NDArray[np.int64],
    unvisited: NDArray[np.bool_],
    vertices: Points,
    ends: NDArray[np.int64],
    areas: NDArray[np.float64],
) -> int:
    """Fill `vertices`, `ends` and `areas` by marching squares, and return the polygon count.

    `left_edges` holds the foreground pixels whose left neighbor is background.
    """
    vertex_count = polygon_count = 0
    for index in range(len(left_edges)):
        start = left_edges[index]
        if not unvisited[start]:
            continue
        # Invariant: `pixel` is foreground, and its neighbor at offset (dx, dy) is background.
        pixel, dx, dy, first_vertex = start, -1, 0, vertex_count
        while vertex_count == first_vertex or pixel != start or dx != -1:
            if dx == -1:
                unvisited[pixel] = False
            outward, forward = dx + dy * width, dy - dx * width
            inside, outside = field[pixel], field[pixel + outward]
            inside_next, outside_next = field[pixel + forward], field[pixel + forward + outward]
            fraction = _enforce_clearance(
                field,
                pixel,
                outward,
                forward,
                _interpolate_zero_crossing(field, is_coverage, pixel, outward),
            )
            row = pixel // width
            vertices[vertex_count] = complex(
                pixel - row * width + dx * fraction + 0.5 - _PADDING,
                row + dy * fraction + 0.5 - _PADDING,
            )
            vertex_count += 1
            outward_offset, forward_offset = _find_corner_vertex(
                inside, outside, inside_next, outside_next
            )
            if outward_offset >= 0:
                shift = complex(dx, dy) * complex(outward_offset - fraction, -forward_offset)
                vertices[vertex_count] = vertices[vertex_count - 1] + shift
                vertex_count += 1
            # Diagonal foreground pixels are connected if the center of their cell is foreground.
            if outside_next > 0 and (
                inside_next > 0 or (inside + outside_next) + (inside_next + outside) >= 0
            ):
                pixel, dx, dy = pixel + forward + outward, -dy, dx
            elif inside_next > 0:
                pixel += forward
            else:
                dx, dy = dy, -dx
        area = cross(vertices[first_vertex], vertices[vertex_count - 1])
        for i in range(first_vertex + 1, vertex_count):
            area += cross(vertices[i], vertices[i - 1])
        ends[polygon_count], areas[polygon_count] = vertex_count, area / 2
        polygon_count += 1
    return polygon_count


@jit_entry
def _fill_samples(polygon: Points, samples: Points) -> int:
    """Fill `samples` with two copies of the resampled `polygon`, and return the size of one."""
    perimeter = 0.0
    for i in range(len(polygon)):
        perimeter += norm(polygon[i] - polygon[i - 1])
    # An edge is at most a pixel diagonal long, so capacity for three samples per edge suffices.
    sample_count = int(perimeter / SAMPLE_SPACING)
    if sample_count < _MIN_SAMPLE_COUNT:
        sample_count = _MIN_SAMPLE_COUNT
    elif sample_count > len(samples) // 2:
        sample_count = len(samples) // 2
    spacing, sample_index, arc_length = perimeter / sample_count, 0, 0.0
    for i in range(len(polygon)):
        edge = polygon[i] - polygon[i - 1]
        edge_length = norm(edge)
        while sample_index < sample_count and sample_index * spacing < arc_length + edge_length:
            samples[sample_index] = polygon[i - 1] + edge * (
                (sample_index * spacing - arc_length) / edge_length
            )
            samples[sample_index + sample_count] = samples[sample_index]
            sample_index += 1
        arc_length += edge_length
    return sample_count
