"""An outline as segments and as evenly spaced samples. Lengths are in font units.

Every contour is stored three times in succession, so that a range around any index of the middle
copy needs no modular arithmetic. A *position* is a fractional index into the samples.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_entry, jit_helper
from fontgen.outlines.geometry import Points, cross, dot, evaluate_bezier, norm, to_complex
from fontgen.outlines.outline import Outline

SAMPLE_SPACING = 4.0
MAX_SMOOTH_SLOPE = 0.16
"""About 9°, which allows for short handles that were rounded to integers."""
_CHORDS_PER_CUBIC = 6

SEGMENT_DTYPE = np.dtype(
    [
        # Bézier control points. A line has p1 == p3 and p2 == p0, so that p1 - p0 and p3 - p2 are
        # the end tangents of either kind of segment.
        ("p0", np.complex128),
        ("p1", np.complex128),
        ("p2", np.complex128),
        ("p3", np.complex128),
        # The position of p0.
        ("position", np.float64),
        ("is_line", np.bool_),
        # Whether the tangent is continuous at p0.
        ("is_smooth", np.bool_),
    ],
    align=True,
)
CONTOUR_DTYPE = np.dtype(
    # The start indices are those of the middle copy, and the counts are those of one copy.
    [(name, np.int64) for name in ("segment", "segment_count", "sample", "sample_count")]
)
Records = NDArray[Any]


class SampledOutline(NamedTuple):
    contours: Records
    segments: Records
    samples: Points
    parameters: NDArray[np.float64]
    """For each sample, its segment's index plus the curve parameter within that segment."""


def sample_outline(outline: Outline, max_smooth_slope: float = MAX_SMOOTH_SLOPE) -> SampledOutline:
    """Sample every contour of `outline` at intervals of about `SAMPLE_SPACING`.

    `max_smooth_slope` is the tangent of the largest angle at a smooth node.
    """
    points = to_complex(outline.points)
    contours = np.empty(len(outline.ends), CONTOUR_DTYPE)
    segments = np.empty(3 * np.count_nonzero(outline.on_curve), SEGMENT_DTYPE)
    count = _read_segments(
        points, outline.on_curve, outline.ends, max_smooth_slope, contours, segments
    )
    sampled = SampledOutline(contours, segments, np.empty(count, np.complex128), np.empty(count))
    _fill_samples(*sampled)
    return sampled


@jit_helper
def is_on_axis(vector: complex, max_slope: float) -> bool:
    x, y = abs(vector.real), abs(vector.imag)
    return x <= max_slope * y or y <= max_slope * x


@jit_helper
def _evaluate_chord_end(segment: Any, chord: int) -> complex:
    if segment.is_line:
        return segment.p0 + (segment.p3 - segment.p0) * (chord / _CHORDS_PER_CUBIC)
    t = chord / _CHORDS_PER_CUBIC
    return evaluate_bezier(segment.p0, segment.p1, segment.p2, segment.p3, t)


@jit_entry
def _read_segments(
    points: Points,
    on_curve: NDArray[np.bool_],
    ends: NDArray[np.int64],
    max_smooth_slope: float,
    contours: Records,
    segments: Records,
) -> int:
    """Fill `contours` and `segments`, and return the total sample count."""
    start = first_segment = first_sample = 0
    for contour_index in range(len(ends)):
        end, count, perimeter = ends[contour_index], 0, 1e-9
        for i in range(start, end):
            if not on_curve[i]:
                continue
            segment = segments[first_segment + count]
            segment.is_line = i + 1 == end or on_curve[i + 1]
            last = i + 1 if segment.is_line else i + 3
            segment.p0, segment.p3 = points[i], points[last if last < end else start]
            segment.p1 = segment.p3 if segment.is_line else points[i + 1]
            segment.p2 = segment.p0 if segment.is_line else points[i + 2]
            segment.position, previous = perimeter, segment.p0
            for chord in range(_CHORDS_PER_CUBIC):
                point = _evaluate_chord_end(segment, chord + 1)
                perimeter += norm(point - previous)
                previous = point
            count += 1
        sample_count = int(perimeter / SAMPLE_SPACING) + 1
        before = segments[first_segment + count - 1]
        for i in range(first_segment, first_segment + count):
            segment = segments[i]
            segment.position = first_sample + segment.position * sample_count / perimeter
            tangent_in, tangent_out = before.p3 - before.p2, segment.p1 - segment.p0
            max_cross = max_smooth_slope * dot(tangent_in, tangent_out)
            segment.is_smooth = abs(cross(tangent_in, tangent_out)) < max_cross
            before = segment
        for i in range(first_segment + count, first_segment + 3 * count):
            segments[i] = segments[i - count]
            segments[i].position += sample_count
        contour = contours[contour_index]
        contour.segment, contour.segment_count = first_segment + count, count
        contour.sample, contour.sample_count = first_sample + sample_count, sample_count
        start = end
        first_segment += 3 * count
        first_sample += 3 * sample_count
    return first_sample


@jit_entry
def _fill_samples(
    contours: Records, segments: Records, samples: Points, parameters: NDArray[np.float64]
) -> None:
    for contour_index in range(len(contours)):
        contour = contours[contour_index]
        count, segment_count = contour.sample_count, contour.segment_count
        index = contour.sample - count
        for i in range(contour.segment - segment_count, contour.segment):
            segment = segments[i]
            end = segments[i + 1].position - 1e-6
            length, previous = 1e-9, segment.p0
            for chord in range(_CHORDS_PER_CUBIC):
                point = _evaluate_chord_end(segment, chord + 1)
                length += norm(point - previous)
                previous = point
            position, previous = segment.position, segment.p0
            for chord in range(_CHORDS_PER_CUBIC):
                point = _evaluate_chord_end(segment, chord + 1)
                span = norm(point - previous) * (end - segment.position) / length + 1e-12
                while index < position + span and index < contour.sample:
                    fraction = (index - position) / span if index > position else 0.0
                    for copy in range(3):
                        samples[index + copy * count] = previous + (point - previous) * fraction
                        parameters[index + copy * count] = (
                            i + copy * segment_count + (chord + fraction) / _CHORDS_PER_CUBIC
                        )
                    index += 1
                position, previous = position + span, point
        for i in range(index, contour.sample):  # A contour of zero length reaches this loop.
            for copy in range(3):
                samples[i + copy * count] = segments[contour.segment].p0
                parameters[i + copy * count] = contour.segment + (copy - 1) * segment_count
