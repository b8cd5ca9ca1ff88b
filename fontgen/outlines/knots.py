"""Knots: the on-curve points of a contour, as passed between the stages of the tracer.

The knots of a contour with n samples are in contour order and span fewer than n samples. The first
knot is repeated at the end with its indices increased by n, so that every segment lies between two
adjacent rows.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_helper

KNOT_DTYPE = np.dtype(
    [
        # Indices of the last sample of the incoming segment and the first sample of the outgoing
        # one. Samples between them are the rounded tip of a corner, which fits must ignore.
        ("index_in", np.int64),
        ("index_out", np.int64),
        ("point", np.complex128),
        # Unit tangents of the incoming and outgoing segments, in the contour's direction.
        ("tangent_in", np.complex128),
        ("tangent_out", np.complex128),
        ("is_smooth", np.bool_),
        # Whether the outgoing segment is a line.
        ("starts_line", np.bool_),
    ],
    align=True,
)
Knots = NDArray[Any]

MAX_TIP_DISTANCE = 1.4
"""Maximum distance from a reconstructed corner to the sampled contour, in tolerance units."""


def drop_first_knot(knots: Knots, sample_count: int) -> Knots:
    """Return a closed copy of `knots` that starts at the second knot and omits the first."""
    remaining = np.concatenate((knots[1:-1], knots[1:2]))
    remaining["index_in"][-1] += sample_count
    remaining["index_out"][-1] += sample_count
    return remaining


@jit_helper
def set_smooth_knot(knot: Any, sample_index: int, point: complex, tangent: complex) -> None:
    """Overwrite the record `knot` with a smooth knot that starts a curve."""
    knot.index_in = knot.index_out = sample_index
    knot.point = point
    knot.tangent_in = knot.tangent_out = tangent
    knot.is_smooth, knot.starts_line = True, False


@jit_helper
def close_knots(knots: Knots, count: int, sample_count: int) -> int:
    """Repeat the first of `count` knots at the end, and return the new row count."""
    knots[count] = knots[0]
    knots[count].index_in += sample_count
    knots[count].index_out += sample_count
    return count + 1
