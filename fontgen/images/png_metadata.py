"""The text chunks that fontgen stores in the glyph PNGs that it writes."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, PngImagePlugin

from fontgen.em import EM
from fontgen.files import atomic_write
from fontgen.font import FontInfo
from fontgen.licences import Notices
from fontgen.raster.viewport import EM_VIEWPORT, Viewport

_METADATA_KEY = "fontgen"
"""Key of the chunk with the advance width, then the viewport's left, top and size."""
_METADATA_PATTERN = re.compile(r"(\d{1,4}) (-?\d{1,4}) (-?\d{1,4}) ([1-9]\d{2,3})")
_CHECKSUM_KEY = "fontgen-crc"
"""Key of the chunk with the CRC-32 of the pixels as written, which detects later edits."""
_BACKUP_FILE = ".fontgen.json"
"""Repeats the `_METADATA_KEY` chunks of a directory, since many image editors drop chunks."""
_LEGAL_KEYS = {"copyright": "Copyright", "licence": "License", "licence_url": "License URL"}
"""Key of the chunk for each field of the font's `FontInfo` that must travel with its glyphs."""


@dataclass(frozen=True)
class GlyphMetadata:
    """What is needed to trace an image back to its glyph, in font units."""

    advance: int
    viewport: Viewport

    def format_chunk(self) -> str:
        return " ".join(map(str, (self.advance, *self.viewport)))


def build_png_info(
    metadata: GlyphMetadata, image: Image.Image, font_info: FontInfo
) -> PngImagePlugin.PngInfo:
    """Return the text chunks to save with `image`."""
    png_info = PngImagePlugin.PngInfo()
    png_info.add_text(_METADATA_KEY, metadata.format_chunk())
    png_info.add_text(_CHECKSUM_KEY, _compute_checksum(image))
    for name, key in _LEGAL_KEYS.items():
        if text := getattr(font_info, name):
            png_info.add_text(key, text)
    return png_info


def read_image_notices(paths: Iterable[Path]) -> Notices:
    """Return the copyright and licence notices in the PNGs among `paths`."""
    all_texts: dict[tuple[str, ...], None] = {}
    for path in paths:
        # An unreadable image is reported when it is decoded.
        with (
            suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError),
            path.open("rb") as file,
        ):
            chunks = PngImagePlugin.PngImageFile(file).info
            # Other programs write these chunks about the image, rather than about a typeface.
            if _METADATA_KEY in chunks or _LEGAL_KEYS["licence"] in chunks:
                all_texts[tuple(str(chunks.get(key, "")) for key in _LEGAL_KEYS.values())] = None
    return Notices.combine(Notices.from_texts(*texts) for texts in all_texts)


def read_glyph_metadata(path: Path) -> GlyphMetadata | None:
    """Return the metadata of an image, or None if the chunk is absent or malformed."""
    with Image.open(path) as image:
        chunk, backup_key = image.info.get(_METADATA_KEY), _format_backup_key(path.name, image.size)
    match = _METADATA_PATTERN.fullmatch(str(chunk or _read_backup(path.parent).get(backup_key)))
    if not match:
        return None
    advance, left, top, size = map(int, match.groups())
    return GlyphMetadata(advance, Viewport(left, top, size))


def write_metadata_backup(
    directory: Path, metadata_by_file_name: Mapping[str, GlyphMetadata], resolution: int
) -> None:
    """Record the metadata of those images that could not be placed without it."""
    old_chunks = _read_backup(directory)
    chunks = dict(old_chunks)
    for file_name, metadata in metadata_by_file_name.items():
        key = _format_backup_key(file_name, (resolution, resolution))
        chunks.pop(key, None)
        if metadata != GlyphMetadata(EM, EM_VIEWPORT):
            chunks[key] = metadata.format_chunk()
    if chunks != old_chunks:
        with atomic_write(directory / _BACKUP_FILE) as temp_path:
            temp_path.write_text(json.dumps(chunks, indent=1, sort_keys=True))


def has_valid_checksum(path: Path) -> bool:
    """Return whether fontgen wrote the image and its pixels have not changed since."""
    try:
        with Image.open(path) as image:
            checksum = image.info.get(_CHECKSUM_KEY)
            return checksum is not None and checksum == _compute_checksum(image)
    except (OSError, Image.DecompressionBombError):
        return False


def _read_backup(directory: Path) -> dict[str, str]:
    try:
        return dict(json.loads((directory / _BACKUP_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _format_backup_key(file_name: str, size: tuple[int, int]) -> str:
    """An image of another size is a new drawing, to which the metadata does not apply."""
    return f"{file_name} {size[0]}x{size[1]}"


def _compute_checksum(image: Image.Image) -> str:
    return str(zlib.crc32(image.tobytes()))
