"""Insertion of knots at the horizontal and vertical extrema of curves."""

import numpy as np

from fontgen.jit import jit_entry, jit_helper
from fontgen.outlines.geometry import Points, dot
from fontgen.outlines.knots import KNOT_DTYPE, Knots, close_knots, set_smooth_knot

_MIN_PROMINENCE = 0.1
"""Minimum prominence of an extremum, in tolerance units. Smaller peaks are noise."""


def add_extrema(samples: Points, knots: Knots) -> Knots:
    """Return `knots` with a smooth knot added at each extremum of the curved segments."""
    result = np.empty(len(knots) + len(samples) // 2, KNOT_DTYPE)
    return result[: _insert_extrema(samples, knots, result)]


@jit_helper
def _find_next_extremum(
    samples: Points, first: int, last: int, start: complex, end: complex, axis: complex
) -> int:
    """Return the index of the first minimum or maximum along `axis`, or `last` if there is none."""
    origin = dot(start, axis)
    sign, peak_value, peak = 0.0, 0.0, first
    for i in range(first + 1, last + 1):
        value = dot(end if i == last else samples[i], axis) - origin
        if sign == 0 and abs(value) > _MIN_PROMINENCE:
            sign = 1.0 if value > 0 else -1.0
        if value * sign > peak_value:
            peak_value, peak = value * sign, i
        elif value * sign < peak_value - _MIN_PROMINENCE:
            # The middle of the plateau is more robust to noise than its highest sample.
            low = high = peak
            while (
                low > first + 1
                and (dot(samples[low - 1], axis) - origin) * sign > peak_value - 0.02
            ):
                low -= 1
            while (
                high < i - 1 and (dot(samples[high + 1], axis) - origin) * sign > peak_value - 0.02
            ):
                high += 1
            return (low + high) // 2
    return last


@jit_entry
def _insert_extrema(samples: Points, knots: Knots, result: Knots) -> int:
    """Fill `result` with `knots` and the extrema between them, and return the row count."""
    count = 0
    for k in range(len(knots) - 1):
        result[count] = knots[k]
        count += 1
        first, last, end = knots[k].index_out, knots[k + 1].index_in, knots[k + 1].point
        while not knots[k].starts_line:
            start = result[count - 1].point
            x_extremum = _find_next_extremum(samples, first, last, start, end, 1 + 0j)
            y_extremum = _find_next_extremum(samples, first, last, start, end, 1j)
            first = x_extremum if x_extremum < y_extremum else y_extremum
            if first >= last:
                break
            tangent = 1j if first == x_extremum else 1 + 0j
            if dot(samples[first + 1] - samples[first - 1], tangent) < 0:
                tangent = -tangent
            set_smooth_knot(result[count], first, samples[first], tangent)
            count += 1
    return close_knots(result, count, len(samples) // 2)
