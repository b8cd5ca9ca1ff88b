"""Builds the Unicode cmap subtables, also for sparse sets of code points."""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from fontTools.ttLib import TTFont
from fontTools.ttLib.tables._c_m_a_p import CmapSubtable, cmap_format_4, cmap_format_12
from fontTools.ttLib.ttFont import getSearchRange

_SEGMENT_SIZE = 8
_FORMAT_4_CAPACITY = 0xFFFF - 16 - _SEGMENT_SIZE
"""Bytes available in a format 4 subtable, after its header and its final 0xFFFF segment."""

# (platformID, encodingID) for the Unicode and Windows platforms.
_BMP_ENCODINGS = ((0, 3), (3, 1))
_FULL_ENCODINGS = ((0, 4), (3, 10))


class _Segment(NamedTuple):
    start_code: int
    end_code: int
    """Inclusive."""
    uses_glyph_array: bool
    """Whether the glyph IDs are in glyphIdArray, rather than given by idDelta."""


class _PrecompiledFormat4(cmap_format_4):
    """fontTools never spans a gap with a segment, so it overflows at 8,189 isolated code points."""

    def __init__(self, compiled: bytes) -> None:
        super().__init__(4)
        self.compiled = compiled

    def compile(self, ttFont: TTFont) -> bytes:
        return self.compiled


def build_unicode_subtables(
    mapping: Mapping[int, str], glyph_ids: Mapping[str, int]
) -> list[CmapSubtable]:
    """Return format 4 subtables of the lowest code points that fit, and format 12 if any remain.

    `mapping` gives the glyph name of each code point, and `glyph_ids` the ID of each name.
    """
    codes = [code for code in sorted(mapping) if code < 0xFFFF]
    segments = _compute_segments(codes, [glyph_ids[mapping[code]] for code in codes])
    max_code = segments[-1].end_code if segments else -1
    bmp_mapping = {code: mapping[code] for code in codes if code <= max_code}
    data = _encode_format_4(segments, {code: glyph_ids[name] for code, name in bmp_mapping.items()})
    subtables = [
        _configure_subtable(_PrecompiledFormat4(data), *encoding, bmp_mapping)
        for encoding in _BMP_ENCODINGS
    ]
    if len(bmp_mapping) < len(mapping):
        full_mapping = dict(mapping)
        subtables += [
            _configure_subtable(cmap_format_12(12), *encoding, full_mapping)
            for encoding in _FULL_ENCODINGS
        ]
    return subtables


def _configure_subtable(
    subtable: Any, platform_id: int, encoding_id: int, mapping: dict[int, str]
) -> CmapSubtable:
    subtable.platformID, subtable.platEncID = platform_id, encoding_id
    subtable.language, subtable.cmap = 0, mapping
    return subtable


def _compute_segments(codes: list[int], glyph_ids: list[int]) -> list[_Segment]:
    """Return the smallest encoding of the longest prefix of `codes` that fits in format 4.

    A run of consecutive code points and glyph IDs costs one segment. Any other range costs one
    segment plus two bytes of glyphIdArray for each code point, gaps included.
    """
    runs: list[list[int]] = []
    for index, code in enumerate(codes):
        if runs and code == runs[-1][1] + 1 and glyph_ids[index] == glyph_ids[index - 1] + 1:
            runs[-1][1] = code
        else:
            runs.append([code, code])
    # Dynamic programming: first_runs[i] is the run that starts the last segment of the smallest
    # encoding of runs 0 to i. best_array is the (cost - 2 * start code, run) at which an array
    # segment is cheapest to start.
    cost, first_runs, best_array = 0, [], (_FORMAT_4_CAPACITY, 0)
    for index, (start_code, end_code) in enumerate(runs):
        best_array = min(best_array, (cost + _SEGMENT_SIZE - 2 * start_code, index))
        cost, first_run = min(
            (cost + _SEGMENT_SIZE, index), (best_array[0] + 2 * (end_code + 1), best_array[1])
        )
        if cost > _FORMAT_4_CAPACITY:
            break
        first_runs.append(first_run)
    segments, index = [], len(first_runs) - 1
    while index >= 0:
        first_run = first_runs[index]
        segments.append(_Segment(runs[first_run][0], runs[index][1], first_run != index))
        index = first_run - 1
    return segments[::-1]


def _encode_format_4(segments: list[_Segment], id_by_code: dict[int, int]) -> bytes:
    segments = [*segments, _Segment(0xFFFF, 0xFFFF, False)]
    id_deltas, range_offsets = [], []
    glyph_array: list[int] = []
    for index, (start_code, end_code, uses_glyph_array) in enumerate(segments):
        if uses_glyph_array:
            id_deltas.append(0)
            range_offsets.append(2 * (len(segments) - index + len(glyph_array)))
            glyph_array += (id_by_code.get(code, 0) for code in range(start_code, end_code + 1))
        else:
            id_deltas.append((id_by_code.get(start_code, 0) - start_code) & 0xFFFF)
            range_offsets.append(0)
    start_codes, end_codes, _ = zip(*segments, strict=True)
    body = [2 * len(segments), *getSearchRange(len(segments), 2), *end_codes, 0, *start_codes]
    body += [*id_deltas, *range_offsets, *glyph_array]
    return struct.pack(f">{3 + len(body)}H", 4, 6 + 2 * len(body), 0, *body)
