"""Connectivity checks on SDFs. Pixel indices, signs and lengths are as in `ridges`."""

import math

import numpy as np

from fontgen.cell import SDF, SDF_RESOLUTION
from fontgen.checks.ridges import (
    PIXEL_COUNT,
    PLATEAU_DEPTH,
    PixelIndices,
    PixelMask,
    find_matching_pixel,
    find_ridge_normal,
    is_inside_margin,
)
from fontgen.jit import jit_entry, jit_helper
from fontgen.outlines.geometry import clamp

_MIN_CLEARANCE = 1.0
"""A component whose deepest pixel is this close to the other SDF's edge has only moved."""
_BREAK_SEARCH_STEPS = 4
"""Flood-fill steps from a missing ridge within which the two sides of a break are searched."""
_MAX_CONNECTION_STEPS = 24
"""Sides more flood-fill steps apart count as disconnected, even if linked around a counter."""
_MIN_STUB_LENGTH = 2.5
"""A gap is a break only if the stroke keeps its width for this length beyond both ends."""
_MAX_CONTACT_DEPTH = 4.0
"""A deeper pixel is inside a stroke, not at a contact that a style may separate."""
_ORIENTATION_COUNT = 16
_MAX_BREAK_PIXELS = 80


def find_missing_components(
    sdf: SDF, other_sdf: SDF, candidates: PixelIndices
) -> list[PixelIndices]:
    """Return the foreground components and counters of `sdf` that `other_sdf` lacks entirely.

    Each component's pixels start with its deepest one, which must be in `candidates`.
    """
    pixels, ends = np.empty((2, PIXEL_COUNT), np.int64)
    component_count = _label_missing_components(
        sdf, other_sdf, candidates, np.zeros(PIXEL_COUNT, np.uint8), pixels, ends
    )
    stops = ends[:component_count].tolist()
    return [pixels[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]


def is_stroke_break(source: SDF, prediction: SDF, ridge: PixelIndices) -> bool:
    """Return whether a stroke of `source` passes through `ridge` and is split in `prediction`."""
    if len(ridge) > _MAX_BREAK_PIXELS or not _is_mid_stroke(source, ridge):
        return False
    queue, side_pixels = np.empty((2, PIXEL_COUNT), np.int64)
    queue[: len(ridge)] = ridge
    return _is_disconnected(
        source, prediction, len(ridge), np.zeros((2, PIXEL_COUNT), np.uint8), queue, side_pixels
    )


@jit_helper
def _get_neighbor(index: int, direction: int) -> int:
    """Return pixel `direction` (0 to 8, row-major) of the 3×3 neighborhood of `index`."""
    return index + (direction // 3 - 1) * SDF_RESOLUTION + direction % 3 - 1


@jit_helper
def _is_on_border(index: int) -> bool:
    return not (
        0 < index // SDF_RESOLUTION < SDF_RESOLUTION - 1
        and 0 < index % SDF_RESOLUTION < SDF_RESOLUTION - 1
    )


@jit_helper
def _enqueue_neighbors(
    sdf: SDF, sign: int, index: int, visited: PixelMask, queue: PixelIndices, count: int
) -> int:
    """Append the unvisited neighbors with `sign` to `queue[:count]`; return the new count."""
    for direction in range(0 if _is_on_border(index) else 9):
        neighbor = _get_neighbor(index, direction)
        if not visited[neighbor] and sign * sdf[neighbor] > 0:
            visited[neighbor], queue[count] = 1, neighbor
            count += 1
    return count


@jit_entry
def _label_missing_components(
    sdf: SDF,
    other_sdf: SDF,
    candidates: PixelIndices,
    visited: PixelMask,
    pixels: PixelIndices,
    ends: PixelIndices,
) -> int:
    """Fill `pixels` with the missing components and `ends` with their ends; return the count."""
    component_count = start = 0
    for peak in candidates:
        sign = 1 if sdf[peak] > 0 else -1
        is_missing = (
            not (visited[peak] or _is_on_border(peak)) and abs(other_sdf[peak]) > _MIN_CLEARANCE
        )
        for direction in range(9 if is_missing else 0):
            is_missing = (
                is_missing and sign * sdf[_get_neighbor(peak, direction)] <= sign * sdf[peak]
            )
        if not is_missing:
            continue
        # The SDFs are not exactly aligned, so overlap near the component's boundary is ignored.
        boundary_depth = min(2.0, 0.6 * abs(sdf[peak]))
        pixels[start], visited[peak] = peak, 1
        queue_head, count = start, start + 1
        while is_missing and queue_head < count:
            pixel = pixels[queue_head]
            overlaps = sdf[pixel] * other_sdf[pixel] > 0 and abs(sdf[pixel]) > boundary_depth
            is_missing = not (overlaps or (sign < 0 and _is_on_border(pixel)))
            count = _enqueue_neighbors(sdf, sign, pixel, visited, pixels, count)
            queue_head += 1
        if is_missing:
            ends[component_count] = start = count
            component_count += 1
        for index in range(start, count):
            visited[pixels[index]] = 0
    return component_count


@jit_helper
def _flood_fill(
    sdf: SDF, queue: PixelIndices, count: int, step_count: int, visited: PixelMask
) -> int:
    """Grow `queue[:count]` through the foreground for `step_count` steps; return the new count."""
    queue_head = 0
    for _ in range(step_count):
        frontier_end = count
        for index in range(queue_head, frontier_end):
            visited[queue[index]] = 1
        for index in range(queue_head, frontier_end):
            count = _enqueue_neighbors(sdf, 1, queue[index], visited, queue, count)
        queue_head = frontier_end
    return count


@jit_entry
def _is_disconnected(
    source: SDF,
    prediction: SDF,
    count: int,
    visited: PixelMask,
    queue: PixelIndices,
    side_pixels: PixelIndices,
) -> bool:
    """Return whether the source ridges around `queue[:count]` are disconnected in `prediction`."""
    side_count, foreground_sign = 0, 1
    for index in range(_flood_fill(source, queue, count, _BREAK_SEARCH_STEPS, visited[0])):
        pixel = queue[index]
        step = find_ridge_normal(source, foreground_sign, pixel) if is_inside_margin(pixel) else 0
        if step or source[pixel] > PLATEAU_DEPTH:
            side_pixels[side_count] = find_matching_pixel(prediction, foreground_sign, pixel, step)
            side_count += side_pixels[side_count] >= 0
    if not side_count:
        return False
    queue[0] = side_pixels[0]
    _flood_fill(prediction, queue, 1, _MAX_CONNECTION_STEPS, visited[1])
    reached_count = 0
    for index in range(side_count):
        reached_count += visited[1, side_pixels[index]]
    return reached_count < side_count


@jit_entry
def _is_mid_stroke(source: SDF, ridge: PixelIndices) -> bool:
    """Return whether `ridge` lies in a part of a stroke that has uniform width.

    Where a tip only touches another stroke, the foreground widens abruptly, and a style may
    separate the two.
    """
    for index in ridge:
        depth = source[index]
        if depth > _MAX_CONTACT_DEPTH:
            return True
        for orientation in range(_ORIENTATION_COUNT):
            angle = orientation * math.pi / _ORIENTATION_COUNT
            dx, dy = math.cos(angle), math.sin(angle)
            extent_before = extent_after = 0.5
            for other_index in ridge:
                axial_offset = (other_index % SDF_RESOLUTION - index % SDF_RESOLUTION) * dx + (
                    other_index // SDF_RESOLUTION - index // SDF_RESOLUTION
                ) * dy
                extent_before = max(extent_before, -axial_offset)
                extent_after = max(extent_after, axial_offset)
            is_uniform = True
            for probe in range(9):
                axial_offset = (
                    -extent_before - _MIN_STUB_LENGTH
                    if probe < 3
                    else 0.0
                    if probe < 6
                    else extent_after + _MIN_STUB_LENGTH
                )
                lateral_offset = (probe % 3 - 1) * (1.2 * depth + 1.6)
                value = sample_bilinear(
                    source,
                    index,
                    axial_offset * dx - lateral_offset * dy,
                    axial_offset * dy + lateral_offset * dx,
                )
                if value > -0.3 if lateral_offset else abs(value - depth) > 0.15 * depth + 0.3:
                    is_uniform = False
                    break
            if is_uniform:
                return True
    return False


@jit_helper
def sample_bilinear(sdf: SDF, index: int, dx: float, dy: float) -> float:
    """Return `sdf` interpolated at (`dx`, `dy`) pixels right of and below pixel `index`."""
    x, y = (
        clamp(index % SDF_RESOLUTION + dx, 0.0, SDF_RESOLUTION - 1.01),
        clamp(index // SDF_RESOLUTION + dy, 0.0, SDF_RESOLUTION - 1.01),
    )
    index, x, y = int(y) * SDF_RESOLUTION + int(x), x - int(x), y - int(y)
    upper = sdf[index] + x * (sdf[index + 1] - sdf[index])
    lower = sdf[index + SDF_RESOLUTION] + x * (
        sdf[index + SDF_RESOLUTION + 1] - sdf[index + SDF_RESOLUTION]
    )
    return upper + y * (lower - upper)
