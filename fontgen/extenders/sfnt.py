"""Extends a TTF or OTF. Tables that do not depend on the glyph set are copied byte for byte."""

import io
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from statistics import median_low

from fontTools.ttLib import TTFont

from fontgen.assembly.woff2 import compile_woff2
from fontgen.em import EM, EM_TOP
from fontgen.errors import FontgenError, InputError
from fontgen.extenders.base import Additions, FontExtender
from fontgen.extenders.coverage import infer_region
from fontgen.extenders.kerning import Kerning
from fontgen.extenders.tables import VerticalMetrics, extend_font
from fontgen.files import atomic_write
from fontgen.outlines.outline import Outline
from fontgen.sources.face import Face
from fontgen.sources.kerning import read_kerning

_UNSUPPORTED_CONTAINERS = {
    b"ttcf": "a font collection. Extract one font from it",
    b"wOFF": "a web font. Extend the TTF or OTF that it was built from",
    b"wOF2": "a web font. Extend the TTF or OTF that it was built from",
}
_UNSUPPORTED_TABLES = {
    "a variable font. Export a static instance": ("fvar", "gvar", "CFF2"),
    "a color font. Export it in monochrome": ("COLR", "SVG ", "CBDT", "sbix"),
    "a font with embedded bitmaps. Export it without them": ("EBDT", "bdat"),
    # These tables may contain arrays with an entry for every glyph.
    "a Graphite font. Export it without Graphite": ("Silf", "Gloc"),
    "an AAT font. Export it with OpenType layout": ("morx", "mort", "kerx", "ankr", "Zapf"),
}
_MORT_NONCONTEXTUAL_TYPE, _MORT_SIMPLE_ARRAY_FORMAT = 4, 0


class SfntExtender(FontExtender):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._face = Face(path)
        self._data = path.read_bytes()
        if reason := _UNSUPPORTED_CONTAINERS.get(self._data[:4]):
            raise InputError(f"Cannot extend {path}, which is {reason}.")
        with self._open_font() as font:
            for reason, tags in _UNSUPPORTED_TABLES.items():
                for tag in filter(font.has_key, tags):
                    if tag == "mort" and not _has_per_glyph_array(font.reader[tag]):
                        continue
                    raise InputError(f"Cannot extend {path} (table {tag}), which is {reason}.")
            if not font.getBestCmap():
                raise InputError(f"Cannot extend {path}, which has no Unicode cmap. Add one.")
            self._glyph_names: dict[int, str] = font.getBestCmap()
            self._legal_texts = [
                record.toUnicode("replace")
                for record in font["name"].names
                if record.nameID in (0, 13, 14)
            ]
            self.family, self.fs_type = self._face.family, self._face.fs_type
            self.units_per_em = font["head"].unitsPerEm
            self.glyph_count = font["maxp"].numGlyphs
            self.suffixes = (".otf" if "CFF " in font else ".ttf", ".woff2")
            # A file named .otf may contain TrueType outlines.
            if path.suffix.lower() == ".otf" and "CFF " not in font:
                self.suffixes = (".otf", *self.suffixes)

    @cached_property
    def region(self) -> int | None:
        with self._open_font() as font:
            return infer_region(
                font["OS/2"].getCodePageRanges() if "OS/2" in font else (),
                [font["meta"].data.get("dlng", "")] if "meta" in font else (),
                [record.langID for record in font["name"].names if record.platformID == 3],
                self.chars,
            )

    def _get_mapped_chars(self) -> Collection[str]:
        return [chr(code) for code in self._glyph_names]

    def _has_outline(self, char: str) -> bool:
        return self._face.has_glyph(char)

    def _get_outline(self, char: str) -> Outline:
        return self._face.get_outline(char)

    def _get_advance(self, char: str) -> float:
        return self._face.get_advance(char)

    def _read_kerning(self) -> Kerning:
        return read_kerning(self.path, self.chars)

    def get_legal_texts(self) -> list[str]:
        return self._legal_texts

    def _save_additions(self, additions: Additions, output_path: Path) -> None:
        buffer = io.BytesIO()
        with self._open_font() as font:
            extend_font(font, additions, self._measure_vertical_metrics(font), self.region)
            font.save(buffer)
        data = buffer.getvalue()
        with atomic_write(output_path) as temp_path:
            temp_path.write_bytes(
                compile_woff2(data) if output_path.suffix.lower() == ".woff2" else data
            )

    def _measure_vertical_metrics(self, font: TTFont) -> VerticalMetrics:
        """Return the median vertical metrics of the font's full-width glyphs."""
        scale = self.units_per_em / EM
        advance, origin = round(self.units_per_em), round((EM_TOP + self._vertical_offset) * scale)
        if "vmtx" in font and self._alignment_sample:
            metrics = {
                char: font["vmtx"][self._glyph_names[ord(char)]] for char in self._alignment_sample
            }
            advance = median_low(height for height, _ in metrics.values())
            origin = median_low(
                top_bearing + round(self._face.get_bounds(char)[3] * scale)
                for char, (_, top_bearing) in metrics.items()
            )
        if "VORG" in font:
            origin = font["VORG"].defaultVertOriginY
        return VerticalMetrics(advance, origin)

    @contextmanager
    def _open_font(self) -> Iterator[TTFont]:
        try:
            yield TTFont(io.BytesIO(self._data), recalcBBoxes=False)
        except FontgenError:
            raise
        # fontTools raises arbitrary exception types for a corrupt table.
        except Exception as error:
            raise InputError(
                f"Cannot extend {self.path}, which is damaged ({error!r}). Export it again."
            ) from error


def _has_per_glyph_array(mort: bytes) -> bool:
    """Return whether a mort table has a lookup with an entry for every glyph.

    Many Japanese fonts have a mort table that lists only their vertical forms, which is safe.
    """
    chain_offset = 8
    for _ in range(int.from_bytes(mort[4:8])):
        chain_length, feature_count, subtable_count = struct.unpack_from(
            ">4xIHH", mort, chain_offset
        )
        subtable_offset = chain_offset + 12 + 12 * feature_count
        for _ in range(subtable_count):
            subtable_length, coverage, lookup_format = struct.unpack_from(
                ">HH4xH", mort, subtable_offset
            )
            if (
                coverage & 7 == _MORT_NONCONTEXTUAL_TYPE
                and lookup_format == _MORT_SIMPLE_ARRAY_FORMAT
            ):
                return True
            subtable_offset += subtable_length
        chain_offset += max(chain_length, 12)
    return False
