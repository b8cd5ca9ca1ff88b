"""Encodes outlines as CFF Type 2 charstrings.

The encoder is vectorized because fontTools loops over the points in Python.
benchmarks/writers.py compares the two.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from fontTools.misc.psCharStrings import T2CharString, encodeIntT2
from numpy.typing import NDArray

from fontgen.assembly.packing import (
    BoundingBox,
    compute_bounding_boxes,
    compute_deltas,
    compute_start_offsets,
    split_into_batches,
    split_rows,
)
from fontgen.outlines.outline import Outline

_RLINETO, _HLINETO, _VLINETO, _RRCURVETO, _RMOVETO = 5, 6, 7, 8, 21
_ENDCHAR = b"\x0e"
_MAX_SEGMENTS_PER_OPERATOR = 8
"""The argument stack holds 48 operands, and a curve takes six."""


@dataclass(frozen=True)
class PackedCharString:
    """The path operators of one glyph, without its width and `endchar`."""

    data: bytes = b""
    bounds: BoundingBox | None = None
    """None for an empty glyph."""

    def to_charstring(
        self, advance: int, default_width: float, nominal_width: float
    ) -> T2CharString:
        """Return the complete charstring. The two widths are those of the Private DICT."""
        width = b"" if advance == default_width else encodeIntT2(round(advance - nominal_width))
        return T2CharString(bytecode=width + self.data + _ENDCHAR)


def pack_charstrings(outlines: Mapping[str, Outline]) -> dict[str, PackedCharString]:
    """Encode outlines by glyph name, rounded to integer font units."""
    packed = dict.fromkeys(outlines, PackedCharString())
    for names in split_into_batches([name for name, outline in outlines.items() if outline]):
        batch = _pack_batch(names, [outlines[name] for name in names])
        packed.update(zip(names, batch, strict=True))
    return packed


def _pack_batch(names: Sequence[str], outlines: Sequence[Outline]) -> list[PackedCharString]:
    starts = compute_start_offsets(np.array([len(outline.points) for outline in outlines]))
    points = np.concatenate([outline.points for outline in outlines]).round().astype(np.int32)
    on_curve = np.concatenate([outline.on_curve for outline in outlines])
    contour_ends = np.concatenate(
        [outline.ends + start for outline, start in zip(outlines, starts, strict=True)]
    )
    boxes = compute_bounding_boxes(points, starts, names)
    contour_starts = np.append(0, contour_ends[:-1])
    is_move = np.zeros(len(points), np.bool_)
    is_move[contour_starts] = True

    # A closing line is implicit, but a closing curve needs its end point.
    closes_with_curve = ~on_curve[contour_ends - 1]
    insert_indices = contour_ends[closes_with_curve]
    points = np.insert(points, insert_indices, points[contour_starts[closes_with_curve]], axis=0)
    on_curve = np.insert(on_curve, insert_indices, True)
    is_move = np.insert(is_move, insert_indices, False)
    starts = starts + np.searchsorted(insert_indices, starts, side="right")
    deltas = compute_deltas(points, starts)

    is_line = on_curve & np.roll(on_curve, 1) & ~is_move
    is_horizontal = is_line & (deltas[:, 1] == 0)
    is_vertical = is_line & (deltas[:, 0] == 0) & ~is_horizontal
    operators = np.select(
        [is_move, is_horizontal, is_vertical, is_line],
        [_RMOVETO, _HLINETO, _VLINETO, _RLINETO],
        _RRCURVETO,
    )
    # A segment leaves its operands on the stack when the next segment has the same operator.
    segment_operators = operators[on_curve]
    merges_with_next = segment_operators == np.append(segment_operators[1:], 0)
    merges_with_next &= np.isin(segment_operators, (_RLINETO, _RRCURVETO))
    merges_with_next[::_MAX_SEGMENTS_PER_OPERATOR] = False
    emits_operator = on_curve.copy()
    emits_operator[on_curve] = ~merges_with_next

    # One row for each point: three bytes of dx, three of dy, and the operator.
    rows, byte_mask = np.zeros((len(points), 7), np.uint8), np.zeros((len(points), 7), np.bool_)
    rows[:, :6] = _OPERAND_BYTES.take(deltas, axis=0).reshape(-1, 6)
    byte_mask[:, :6] = _OPERAND_MASKS.take(deltas, axis=0).reshape(-1, 6)
    byte_mask[is_vertical, :3] = byte_mask[is_horizontal, 3:6] = False
    rows[:, 6], byte_mask[:, 6] = operators, emits_operator
    return list(map(PackedCharString, split_rows(rows, byte_mask, starts), boxes))


def _build_operand_table() -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Return the encoding of every int16 and the mask of its used bytes, both (65536, 3)."""
    values = np.arange(1 << 16).astype(np.int16).astype(np.int32)
    fits_one_byte, fits_two_bytes = np.abs(values) <= 107, np.abs(values) <= 1131
    excess = np.abs(values) - 108
    first_byte = np.select(
        [fits_one_byte, fits_two_bytes],
        [values + 139, np.where(values > 0, 247, 251) + (excess >> 8)],
        28,
    )
    rows = np.stack([first_byte, np.where(fits_two_bytes, excess, values >> 8), values], axis=1)
    masks = np.stack([np.ones_like(fits_one_byte), ~fits_one_byte, ~fits_two_bytes], axis=1)
    return rows.astype(np.uint8), masks


_OPERAND_BYTES, _OPERAND_MASKS = _build_operand_table()
