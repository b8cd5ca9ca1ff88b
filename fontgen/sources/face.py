"""A font face, loaded with Skia: its names, metrics, outlines, bitmaps and distance fields."""

import hashlib
import io
import re
import struct
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import brotli
import numpy as np
from fontTools.misc.transform import Identity, Transform
from fontTools.pens.areaPen import AreaPen
from fontTools.pens.reverseContourPen import ReverseContourPen
from fontTools.ttLib import TTLibError, newTable, woff2
from fontTools.ttLib.sfnt import SFNTReader, SFNTWriter
from numpy.typing import NDArray

from fontgen.cell import SDF, Bounds
from fontgen.em import EM
from fontgen.errors import InputError
from fontgen.licences import AssetProvenance, identify_licence
from fontgen.outlines.outline import Outline, OutlinePen
from fontgen.raster.rasterizer import rasterize_path
from fontgen.raster.sdf import FONT_TO_SUPERSAMPLED, SUPERSAMPLED_RESOLUTION, compute_sdf
from fontgen.raster.skia_loader import skia

MAX_FILE_BYTES = 256 * 2**20
REGULAR_WEIGHT = 400.0
_FONT_SIGNATURES = (b"\0\1\0\0", b"true", b"OTTO", b"ttcf", b"wOFF", b"wOF2")
_NON_OUTLINE_TABLES = ("BASE", "EBDT", "EBLC", "GDEF", "GPOS", "GSUB", "kern", "vhea", "vmtx")
_NON_TEXT_PATTERN = re.compile(r"(?![\t\r\n])[\x00-\x1f\x7f-\x9f\ufffe\uffff]")


class Face:
    """A TTF, OTF, WOFF or WOFF2 font, or one member of a collection, scaled to `EM` units.

    `member` is the index in a collection. A variable font is instantiated at `REGULAR_WEIGHT`,
    since its default instance is often the thinnest.
    """

    def __init__(self, path: Path, member: int = 0, data: bytes | None = None) -> None:
        """`data` is an SFNT font in memory, for which `path` only serves as a name."""
        self.path = path
        data = data or _read_font_data(path, member)
        # The default font manager would scan the system's fonts, and print fontconfig's warnings.
        manager = skia.FontMgr.New_Custom_Empty()
        typeface = manager.makeFromData(skia.Data.MakeWithCopy(data), member)
        if typeface is None:
            raise _create_format_error(path)
        self._typeface = _instantiate_regular_weight(typeface)
        self._font = skia.Font(self._typeface, EM)
        self._font.setHinting(skia.FontHinting.kNone)
        self._font.setLinearMetrics(True)
        self._font.setSubpixel(True)

    @cached_property
    def _names(self) -> dict[int, str]:
        """Name table strings by name ID, without the control characters that pad old fonts' names.

        A subset font may have no name table.
        """
        if not self._typeface.getTableSize(_encode_tag("name")):
            return {}
        table = newTable("name")
        try:
            table.decompile(bytes(self._typeface.getTableData(_encode_tag("name"))), None)
        except struct.error as error:
            raise _create_corruption_error(self.path) from error
        return {
            record.nameID: _NON_TEXT_PATTERN.sub("", table.getDebugName(record.nameID) or "")
            for record in table.names
        }

    @property
    def name(self) -> str:
        return self._names.get(4) or self.path.stem

    @property
    def family(self) -> str:
        return self._names.get(16) or self._names.get(1) or self.path.stem

    @property
    def copyright(self) -> str:
        return self._names.get(0) or ""

    @property
    def licence(self) -> str:
        return self._names.get(13) or ""

    @property
    def licence_url(self) -> str:
        return self._names.get(14) or ""

    @property
    def licence_name(self) -> str:
        return identify_licence(self.licence, self.licence_url)

    @property
    def fs_type(self) -> int:
        """The OS/2 embedding permissions, or 0 if the font has no OS/2 table."""
        if not self._typeface.getTableSize(_encode_tag("OS/2")):
            return 0
        return int.from_bytes(bytes(self._typeface.getTableData(_encode_tag("OS/2")))[8:10])

    def get_provenance(self, scripts: Iterable[str]) -> AssetProvenance:
        """Return the face's name, SHA-256 and licence, with the `scripts` that it supplied."""
        digest = hashlib.sha256(self.path.read_bytes()).hexdigest()
        return AssetProvenance(self.name, digest, (self.licence_name,), tuple(sorted(set(scripts))))

    def has_glyph(self, char: str) -> bool:
        """Return whether `char` maps to a non-empty glyph.

        Many fonts map thousands of characters to empty glyphs.
        """
        glyph_id = self._font.unicharToGlyph(ord(char))
        return bool(glyph_id) and not self._get_path(char).getBounds().isEmpty()

    def filter_mapped(self, chars: Iterable[str]) -> str:
        """Return the `chars` that are in the character map. Much faster than `has_glyph`."""
        return "".join(char for char in chars if self._font.unicharToGlyph(ord(char)))

    def get_advance(self, char: str) -> float:
        """Return the advance width, in font units."""
        return float(self._font.getWidths([self._font.unicharToGlyph(ord(char))])[0])

    def get_bounds(self, char: str, transform: Transform = Identity) -> Bounds:
        """Return the ink bounds after `transform`, in font units with y up."""
        bounds = self._get_path(char, transform).computeTightBounds()
        return bounds.left(), bounds.top(), bounds.right(), bounds.bottom()

    def rasterize(self, char: str, to_pixels: Transform, resolution: int) -> NDArray[np.uint8]:
        """Return square coverage, from 0 to 255. `to_pixels` maps font units onto it."""
        return rasterize_path(self._get_path(char, to_pixels), resolution)

    def render_sdf(self, char: str, transform: Transform = Identity) -> SDF:
        """Return the glyph's SDF on the canvas, after applying `transform` in font units."""
        to_pixels = FONT_TO_SUPERSAMPLED.transform(transform)
        return compute_sdf(self.rasterize(char, to_pixels, SUPERSAMPLED_RESOLUTION))

    def get_outline(self, char: str) -> Outline:
        """Return the font's original contours, oriented with the outer ones counterclockwise."""
        pen, verbs = OutlinePen(), skia.Path.Verb
        for verb, skia_points in self._get_path(char):
            points = [(point.x(), point.y()) for point in skia_points]
            if verb == verbs.kMove_Verb:
                pen.moveTo(points[0])
            elif verb == verbs.kClose_Verb:
                pen.closePath()
            elif verb == verbs.kQuad_Verb:
                pen.qCurveTo(*points[1:])
            else:
                pen.curveTo(*points[1:])
        outline, area_pen = pen.to_outline(), AreaPen()
        outline.draw(area_pen)
        if area_pen.value >= 0:
            return outline
        pen = OutlinePen()
        outline.draw(ReverseContourPen(pen))
        return pen.to_outline()

    def build_subset(self, chars: str) -> bytes:
        """Return an SFNT font with the outlines and advances of `chars`, without hints."""
        import uharfbuzz as hb

        tags = [tag.to_bytes(4).decode("latin-1") for tag in self._typeface.getTableTags()]
        writer = SFNTWriter(
            stream := io.BytesIO(), len(tags), "OTTO" if "CFF " in tags else "\0\1\0\0"
        )
        for tag in tags:
            writer[tag] = bytes(self._typeface.getTableData(_encode_tag(tag)))
        writer.close()
        request = hb.SubsetInput()
        request.unicode_set.update(set(map(ord, chars)))
        request.flags = hb.SubsetFlags.NO_HINTING | hb.SubsetFlags.NO_LAYOUT_CLOSURE
        request.drop_table_tag_set.update(set(map(_encode_tag, _NON_OUTLINE_TABLES)))
        try:
            return bytes(hb.subset(hb.Face(hb.Blob(stream.getvalue())), request).blob.data)
        except RuntimeError as error:
            raise _create_corruption_error(self.path) from error

    def _get_path(self, char: str, transform: Transform = Identity) -> "skia.Path":
        """Return the unhinted path, with `transform` applied to font units with y up."""
        path = self._font.getPath(self._font.unicharToGlyph(ord(char))) or skia.Path()
        path.transform(skia.Matrix.MakeAll(*_to_matrix_rows(transform.scale(1, -1)), 0, 0, 1))
        return path


def _to_matrix_rows(transform: Transform) -> tuple[float, ...]:
    """Return the first two rows of the 3 × 3 matrix of `transform`, in Skia's order."""
    xx, xy, yx, yy, dx, dy = transform
    return xx, yx, dx, xy, yy, dy


def _encode_tag(tag: str) -> int:
    return int.from_bytes(tag.encode())


def _read_font_data(path: Path, member: int) -> bytes:
    """Return validated font data for Skia.

    Skia cannot read WOFF2, and would load a truncated font as one with fewer glyphs.
    """
    try:
        with path.open("rb") as file:
            header = file.read(20)
        decompressed_size = int.from_bytes(header[16:]) if header.startswith(b"wOF") else 0
        if max(path.stat().st_size, decompressed_size) > MAX_FILE_BYTES:
            raise InputError(
                f"{path} exceeds the limit of {MAX_FILE_BYTES >> 20} MiB per font. Use a subset."
            )
        if header[:4] not in _FONT_SIGNATURES:
            raise _create_format_error(path)
        data = path.read_bytes()
        if data.startswith(b"wOF2"):
            woff2.decompress(io.BytesIO(data), sfnt_stream := io.BytesIO())
            data = sfnt_stream.getvalue()
        tables = SFNTReader(io.BytesIO(data), fontNumber=member).tables.values()
    except IsADirectoryError as error:
        raise InputError(
            f"{path} is a directory. Use a font file; `fontgen build` compiles one from a UFO."
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot read the font {path}: {error.strerror}. Check the path."
        ) from error
    except (TTLibError, brotli.error, struct.error, AssertionError) as error:
        raise _create_format_error(path) from error
    if any(table.offset + table.length > len(data) for table in tables):
        raise _create_corruption_error(path)
    return data


def _create_format_error(path: Path) -> InputError:
    return InputError(f"{path} is not a font. Use a TTF, OTF, TTC, WOFF or WOFF2 file.")


def _create_corruption_error(path: Path) -> InputError:
    return InputError(f"{path} is truncated or corrupt. Export or copy it again.")


def _instantiate_regular_weight(typeface: "skia.Typeface") -> "skia.Typeface":
    if not typeface.getTableSize(_encode_tag("fvar")):
        return typeface
    position = skia.FontArguments.VariationPosition
    arguments = skia.FontArguments()
    coordinates = position.Coordinates([position.Coordinate(_encode_tag("wght"), REGULAR_WEIGHT)])
    arguments.setVariationDesignPosition(position(coordinates))
    return typeface.makeClone(arguments)
