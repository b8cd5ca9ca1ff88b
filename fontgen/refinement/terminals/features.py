"""Detection of features: the terminals, serifs, hooks and corners of an outline.

A *bend* is a range of samples with high curvature of one sign. A *feature* is a sequence of nearby
bends. Tracing noise can split or merge bends, so every such sequence is a feature, and features
overlap: the end of a square stem gives one for each corner and one for both.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_entry, jit_helper
from fontgen.outlines.geometry import Points, cross, dot
from fontgen.refinement.terminals.sampling import Records, SampledOutline, is_on_axis

DESCRIPTOR_POINT_COUNT = 10
MARGIN = 3
"""The samples on either side of its bends that a feature includes."""
_CHORD_SAMPLES = 3
"""Curvature is the angle between two consecutive chords of this many samples."""
_MIN_CURVATURE = 0.13
"""The tangent of that angle on a circle with a radius of about 90 font units."""
_MIN_BEND_ANGLE = 0.35
"""In radians."""
_MIN_CONTOUR_SAMPLES, _MAX_FEATURE_SAMPLES = 24, 120
_MAX_GAP_SAMPLES, _MAX_SHORT_GAP_SAMPLES = 48, 6
_MAX_BENDS = 6

FEATURE_DTYPE = np.dtype(
    [
        ("contour", np.int64),
        # Inclusive sample indices.
        ("first", np.int64),
        ("last", np.int64),
        ("bend_count", np.int64),
        # The total rotation of the tangent in radians: positive if convex, and pi at a stroke end.
        ("angle", np.float64),
        ("center", np.complex128),
        # Whether it is one bend with a single node, which is not smooth.
        ("is_sharp_corner", np.bool_),
        # For a stem end of three axis-aligned lines, the stem's direction in quarter turns from +x.
        # For such an end of a counter, that plus 4. Otherwise -1.
        ("square_end_direction", np.int64),
    ],
    align=True,
)
_BEND_DTYPE = np.dtype([("first", np.int64), ("last", np.int64), ("angle", np.float64)])


class Features(NamedTuple):
    records: Records
    descriptors: NDArray[np.complex64]
    """For each feature, evenly spaced points relative to its `center`, which is their mean."""


def find_features(outline: SampledOutline) -> Features:
    bends = np.empty(len(outline.samples) // 3 + 1, _BEND_DTYPE)
    capacity = len(outline.samples) // 12 + 1
    records = np.empty(capacity, FEATURE_DTYPE)
    descriptors = np.empty((capacity, DESCRIPTOR_POINT_COUNT), np.complex64)
    count = _find_features(*outline, bends, records, descriptors)
    return Features(records[:count], descriptors[:count])


@jit_helper
def _classify_feature(feature: Any, segments: Records, parameters: NDArray[np.float64]) -> None:
    """Set `is_sharp_corner` and `square_end_direction` of `feature`."""
    first, last = int(parameters[feature.first + MARGIN]), int(parameters[feature.last - MARGIN])
    feature.is_sharp_corner = (
        feature.bend_count == 1 and last == first + 1 and not segments[last].is_smooth
    )
    is_square_end = last == first + 2 and abs(feature.angle) > 2
    for i in range(first, last + 1):
        is_square_end &= segments[i].is_line and is_on_axis(segments[i].p3 - segments[i].p0, 0.01)
    side = segments[first].p3 - segments[first].p0
    is_vertical = abs(side.imag) > abs(side.real)
    direction = is_vertical + 2 * (side.real + side.imag < 0) + 4 * (feature.angle < 0)
    feature.square_end_direction = direction if is_square_end else -1


@jit_entry
def _find_features(
    contours: Records,
    segments: Records,
    samples: Points,
    parameters: NDArray[np.float64],
    bends: Records,
    records: Records,
    descriptors: NDArray[np.complex64],
) -> int:
    """Fill `records` and `descriptors` up to their capacity, and return the feature count."""
    count = 0
    for contour_index in range(len(contours)):
        start, period = contours[contour_index].sample, contours[contour_index].sample_count
        if period < _MIN_CONTOUR_SAMPLES:
            continue
        bend_count = previous_sign = 0
        first, angle = -1, 0.0
        for i in range(start - 1, start + 2 * period - _CHORD_SAMPLES - MARGIN):
            before = samples[i] - samples[i - _CHORD_SAMPLES]
            after = samples[i + _CHORD_SAMPLES] - samples[i]
            sine, cosine = cross(before, after), dot(before, after)
            sign = 0 if abs(sine) < _MIN_CURVATURE * cosine else 1 if sine >= 0 else -1
            if sign != previous_sign:
                if first >= start and abs(angle) > _MIN_BEND_ANGLE:
                    bend = bends[bend_count]
                    bend.first, bend.last, bend.angle = first, i - 1, angle
                    bend_count += 1
                if i >= start + period:
                    break
                first, angle, previous_sign = i, 0.0, sign
            if sign:
                angle += math.atan2(sine, cosine) / _CHORD_SAMPLES
            elif i >= start + period:
                break

        for i in range(bend_count):
            first, last, angle = bends[i].first, 0, 0.0
            has_axis_gap, was_convex = False, False
            for j in range(i, i + _MAX_BENDS):
                bend = bends[j % bend_count]
                offset = j // bend_count * period
                length = bend.last + offset - first + 2 * MARGIN
                if length > _MAX_FEATURE_SAMPLES or length >= period or count == len(records):
                    break
                gap = bend.first + offset - last
                if j > i and gap > _MAX_SHORT_GAP_SAMPLES:
                    if gap > _MAX_GAP_SAMPLES:
                        break
                    # An axis-aligned edge determines a stem's width, unless it ends the stem.
                    if is_on_axis(samples[last + gap] - samples[last], 0.04):
                        if has_axis_gap or not was_convex or bend.angle < 0:
                            break
                        has_axis_gap = True
                last, was_convex = bend.last + offset, bend.angle > 0
                angle += bend.angle
                feature = records[count]
                feature.contour, feature.bend_count, feature.angle = contour_index, j - i + 1, angle
                feature.first, feature.last, feature.center = first - MARGIN, last + MARGIN, 0
                for k in range(DESCRIPTOR_POINT_COUNT):
                    position = feature.first + k * length / (DESCRIPTOR_POINT_COUNT - 1)
                    index = int(position - 1e-6)
                    step = samples[index + 1] - samples[index]
                    point = samples[index] + step * (position - index)
                    descriptors[count, k] = point
                    feature.center += point * (1 / DESCRIPTOR_POINT_COUNT)
                for k in range(DESCRIPTOR_POINT_COUNT):
                    descriptors[count, k] -= feature.center
                _classify_feature(feature, segments, parameters)
                count += 1
    return count
