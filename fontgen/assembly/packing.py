"""Array operations shared by the glyf and charstring encoders.

Both encode a batch of glyphs at once: their points are concatenated into one (N, 2) array, and
`starts` holds the index of each glyph's first point.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fontgen.errors import InputError

BoundingBox = tuple[int, int, int, int]
"""(x_min, y_min, x_max, y_max) in font units."""

MAX_COORDINATE = 16_383
"""In font units. glyf and CFF store the delta between two points as a signed 16-bit integer."""
_BATCH_SIZE = 1000


def split_into_batches(names: Sequence[str]) -> Iterator[Sequence[str]]:
    return (names[start : start + _BATCH_SIZE] for start in range(0, len(names), _BATCH_SIZE))


def compute_start_offsets(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the exclusive prefix sum of `counts`."""
    return counts.cumsum() - counts


def compute_deltas(points: NDArray[Any], starts: NDArray[np.int64]) -> NDArray[Any]:
    """Return each point relative to the previous one, or to (0, 0) at the start of a glyph."""
    deltas = np.diff(points, axis=0, prepend=points[:1])
    deltas[starts] = points[starts]
    return deltas


def compute_bounding_boxes(
    points: NDArray[Any], starts: NDArray[np.int64], names: Sequence[str]
) -> list[BoundingBox]:
    """Return each glyph's control box. Raise `InputError` if it exceeds `MAX_COORDINATE`."""
    boxes = np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)])
    for index in np.flatnonzero(np.abs(boxes).max(axis=1) > MAX_COORDINATE).tolist():
        raise InputError(
            f"Glyph {names[index]} has bounds {boxes[index].tolist()}, but coordinates are limited "
            f"to {MAX_COORDINATE:,} units from the origin. Move its points closer."
        )
    return [tuple(box) for box in boxes.tolist()]


def split_rows(
    rows: NDArray[Any], byte_mask: NDArray[np.bool_], starts: NDArray[np.int64]
) -> list[bytes]:
    """Return, for each glyph, the bytes of its `rows` that `byte_mask` selects.

    Both arrays have one row for each point, as wide as the longest encoding of a point.
    """
    data = rows.astype(np.uint8, copy=False)[byte_mask].tobytes()
    sizes = np.add.reduceat(byte_mask.ravel(), starts * byte_mask[0].size, dtype=np.int64)
    return [data[start:end] for start, end in pairwise([0, *sizes.cumsum().tolist()])]
