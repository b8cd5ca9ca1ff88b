"""Encodes outlines as TrueType glyphs, and writes the glyf and loca tables.

The encoder is vectorized because fontTools loops over the points in Python.
benchmarks/writers.py compares the two.
"""

import struct
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from fontTools.ttLib import TTFont
from fontTools.ttLib.tables.DefaultTable import DefaultTable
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
from fontgen.outlines.quadratic import to_quadratic

# Point flags, for x and for y.
_SHORT_VECTOR = np.array([0x02, 0x04], np.uint8)
_SAME_OR_POSITIVE = np.array([0x10, 0x20], np.uint8)
_NO_INSTRUCTIONS = b"\0\0"
_SHORT_LOCA_LIMIT = 1 << 17
"""In bytes. The short loca format stores half of each offset in 16 bits."""


@dataclass(frozen=True)
class PackedGlyph:
    """One glyph's record in the glyf table, padded to an even length."""

    data: bytes = b""
    bounds: BoundingBox | None = None
    """None for an empty glyph."""
    point_count: int = 0
    contour_count: int = 0


def pack_glyphs(outlines: Mapping[str, Outline]) -> dict[str, PackedGlyph]:
    """Convert outlines, by glyph name, to quadratic curves and encode them."""
    packed = dict.fromkeys(outlines, PackedGlyph())
    for names in split_into_batches([name for name, outline in outlines.items() if outline]):
        quadratics = {name: to_quadratic(outlines[name]) for name in names}
        if nonempty := {name: arrays for name, arrays in quadratics.items() if len(arrays[2])}:
            batch = _pack_batch(list(nonempty), list(nonempty.values()))
            packed.update(zip(nonempty, batch, strict=True))
    return packed


def write_glyf_and_loca(font: TTFont, glyphs: Collection[PackedGlyph]) -> None:
    """Append `glyphs` to the glyf and loca tables of `font`, or create the tables if it has none.

    Existing glyphs are copied without being decoded. head and maxp are updated, except for
    `maxp.numGlyphs`, which must still be the old count if the tables exist.
    """
    head, maxp = font["head"], font["maxp"]
    is_appending = "glyf" in font
    if is_appending:
        old_data, old_offsets = _read_glyf_and_loca(font)
    else:
        old_data, old_offsets = b"", []
        maxp.maxPoints = maxp.maxContours = 0
    new_offsets = np.cumsum([len(old_data), *(len(glyph.data) for glyph in glyphs)])
    offsets = np.array([*old_offsets, *new_offsets.tolist()])
    # Existing glyphs may start at odd offsets, which the short format cannot store.
    is_long = is_appending or offsets[-1] >= _SHORT_LOCA_LIMIT
    loca = offsets.astype(">u4") if is_long else (offsets // 2).astype(">u2")
    font["loca"] = create_raw_table("loca", loca.tobytes())
    font["glyf"] = create_raw_table("glyf", b"".join([old_data, *(glyph.data for glyph in glyphs)]))
    head.indexToLocFormat = int(is_long)
    maxp.maxPoints = max([maxp.maxPoints, *(glyph.point_count for glyph in glyphs)])
    maxp.maxContours = max([maxp.maxContours, *(glyph.contour_count for glyph in glyphs)])


def create_raw_table(tag: str, data: bytes) -> DefaultTable:
    """Return a table that fontTools saves as `data`, without parsing it."""
    table = DefaultTable(tag)
    table.data = data
    return table


def _read_glyf_and_loca(font: TTFont) -> tuple[bytes, list[int]]:
    """Return the glyf data, padded to an even length, and the start offset of each glyph."""
    *offsets, end = list(font["loca"].locations)[: font["maxp"].numGlyphs + 1]
    data = font.reader["glyf"][:end].ljust(end + end % 2, b"\0")
    # Trailing empty glyphs move past the padding: a record of one byte is invalid.
    if offsets[-1] == end:
        offsets = [len(data) if offset == end else offset for offset in offsets]
    return data, offsets


def _pack_batch(
    names: Sequence[str], quadratics: Sequence[tuple[NDArray[Any], ...]]
) -> list[PackedGlyph]:
    point_arrays, on_curve_arrays, end_arrays = zip(*quadratics, strict=True)
    points = np.concatenate(point_arrays).astype(np.int32)
    starts = compute_start_offsets(np.array([len(array) for array in point_arrays]))
    boxes = compute_bounding_boxes(points, starts, names)
    deltas = compute_deltas(points, starts)
    is_nonzero, is_long = deltas != 0, np.abs(deltas) > 255
    is_short = is_nonzero & ~is_long
    axis_flags = is_short * _SHORT_VECTOR | (~is_long & (deltas >= 0)) * _SAME_OR_POSITIVE
    flags = (axis_flags[:, 0] | axis_flags[:, 1] | np.concatenate(on_curve_arrays)).tobytes()
    # Shape (points, axes, bytes). A short delta is the low byte of its magnitude.
    rows = np.where(is_long, deltas, np.abs(deltas)).astype(">i2").view(np.uint8).reshape(-1, 2, 2)
    byte_mask = np.stack([is_long, is_nonzero], axis=2)
    x_data, y_data = (split_rows(rows[:, axis], byte_mask[:, axis], starts) for axis in (0, 1))
    glyphs = []
    for box, ends, start, x_bytes, y_bytes in zip(
        boxes, end_arrays, starts.tolist(), x_data, y_data, strict=True
    ):
        point_count = int(ends[-1])
        header = struct.pack(">5h", len(ends), *box) + (ends - 1).astype(">u2").tobytes()
        glyph_flags = flags[start : start + point_count]
        data = b"".join([header, _NO_INSTRUCTIONS, glyph_flags, x_bytes, y_bytes])
        glyphs.append(PackedGlyph(data + b"\0" * (len(data) % 2), box, point_count, len(ends)))
    return glyphs
