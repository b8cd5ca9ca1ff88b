"""Detection of ridges (medial axes) that one SDF has and another lacks.

Weight, contrast and terminals move a stroke's edges, but its ridge stays in the foreground and the
ridge of the adjacent gap stays in the background. So only ridges are compared, never edges.

SDFs are flattened: a pixel's index is row * SDF_RESOLUTION + column. `sign` is 1 for the foreground
and -1 for the background.
"""

import numpy as np
from numpy.typing import NDArray

from fontgen.cell import SDF, SDF_MAX_DISTANCE, SDF_RESOLUTION
from fontgen.jit import jit_entry, jit_helper

PixelMask = NDArray[np.uint8]
PixelIndices = NDArray[np.int64]

PIXEL_COUNT = SDF_RESOLUTION * SDF_RESOLUTION
PLATEAU_DEPTH = SDF_MAX_DISTANCE - 0.5
"""The clipped SDF of a very wide stroke has no ridge, so every deeper pixel counts as one."""
_SEARCH_RADIUS = 3
"""Maximum distance, in pixels, from a ridge to the matching stroke or gap."""
_MARGIN = _SEARCH_RADIUS + 1
"""Ridges are searched this many pixels inside the canvas, so that cross-sections stay in bounds."""
_MIN_RIDGE_RESPONSE = 0.7
"""The magnitude of an SDF's second difference is 1 to 2 on a ridge, and near 0 next to it."""
_MAX_RIDGE_GRADIENT = 0.8
"""An SDF's gradient magnitude is 1 next to a ridge, and lower on it."""


def find_mismatched_pixels(sdf: SDF, other_sdf: SDF) -> PixelIndices:
    """Return the pixels that may be on a ridge of `sdf` and have the other sign in `other_sdf`."""
    mask = np.zeros(PIXEL_COUNT, np.bool_)
    _mark_mismatched_pixels(sdf, other_sdf, mask)
    return mask.nonzero()[0]


def find_missing_ridges(
    sdf: SDF, other_sdf: SDF, sign: int, candidates: PixelIndices
) -> list[PixelIndices]:
    """Return each connected ridge segment of `sdf` with no match in `other_sdf`.

    Only `candidates` are tested. A match may be up to `_SEARCH_RADIUS` pixels to either side.
    """
    pixels, ends = np.empty((2, len(candidates)), np.int64)
    ridge_count = _label_missing_ridges(
        sdf, other_sdf, sign, candidates, np.zeros(PIXEL_COUNT, np.uint8), pixels, ends
    )
    stops = ends[:ridge_count].tolist()
    return [pixels[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]


@jit_helper
def find_ridge_normal(sdf: SDF, sign: int, index: int) -> int:
    """Return the index offset across the ridge at pixel `index`, or 0 if there is no ridge."""
    value = sign * sdf[index]
    max_response, normal_step = _MIN_RIDGE_RESPONSE, 0
    for direction in range(4):
        step = 1 if direction == 0 else SDF_RESOLUTION - 2 + direction
        before, after = sign * sdf[index - step], sign * sdf[index + step]
        ridge_response = (2 * value - before - after) * (0.707 if direction & 1 else 1.0)
        if ridge_response > max_response and value >= before and value > after:
            max_response, normal_step = ridge_response, step
    return normal_step


@jit_helper
def find_matching_pixel(sdf: SDF, sign: int, index: int, step: int) -> int:
    """Return the nearest pixel with `sign`, searching from `index` by ±`step`, or -1 if none."""
    for distance in range(
        _SEARCH_RADIUS + 1 if step == 1 or step == SDF_RESOLUTION else _SEARCH_RADIUS
    ):
        if sign * sdf[index + distance * step] > 0:
            return index + distance * step
        if sign * sdf[index - distance * step] > 0:
            return index - distance * step
    return -1


@jit_helper
def is_inside_margin(index: int) -> bool:
    return (
        _MARGIN <= index // SDF_RESOLUTION < SDF_RESOLUTION - _MARGIN
        and _MARGIN <= index % SDF_RESOLUTION < SDF_RESOLUTION - _MARGIN
    )


@jit_entry
def _mark_mismatched_pixels(sdf: SDF, other_sdf: SDF, mask: NDArray[np.bool_]) -> None:
    # This loop visits every pixel. It is vectorized because no index can be negative.
    for index_above in range(PIXEL_COUNT - 2 * SDF_RESOLUTION):
        index = index_above + SDF_RESOLUTION
        dx, dy = (
            sdf[index + 1] - sdf[index_above + (SDF_RESOLUTION - 1)],
            sdf[index + SDF_RESOLUTION] - sdf[index_above],
        )
        mask[index] = (sdf[index] * other_sdf[index] < 0) & (
            dx * dx + dy * dy < (2 * _MAX_RIDGE_GRADIENT) ** 2
        )


@jit_entry
def _label_missing_ridges(
    sdf: SDF,
    other_sdf: SDF,
    sign: int,
    candidates: PixelIndices,
    mask: PixelMask,
    pixels: PixelIndices,
    ends: PixelIndices,
) -> int:
    """Fill `pixels` with the unmatched ridges and `ends` with their ends; return the count."""
    for index in candidates:
        if sign * sdf[index] > 0 and is_inside_margin(index):
            step = find_ridge_normal(sdf, sign, index)
            if step or sdf[index] > PLATEAU_DEPTH:
                mask[index] = find_matching_pixel(other_sdf, sign, index, step) < 0
    ridge_count = queue_head = pixel_count = 0
    for seed in candidates:
        if not mask[seed]:
            continue
        pixels[pixel_count], mask[seed] = seed, 0
        pixel_count += 1
        while queue_head < pixel_count:
            # A ridge can skip a pixel, so connectivity uses a 5×5 neighborhood.
            for neighbor in range(25):
                index = pixels[queue_head] + (neighbor // 5 - 2) * SDF_RESOLUTION + neighbor % 5 - 2
                if mask[index]:
                    pixels[pixel_count], mask[index] = index, 0
                    pixel_count += 1
            queue_head += 1
        ends[ridge_count] = pixel_count
        ridge_count += 1
    return ridge_count
