"""Conversion between glyphs and a directory of images, each of which covers a glyph's em box."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from fontTools.misc.transform import Offset
from PIL import Image

from fontgen.em import EM
from fontgen.errors import InputError, format_char
from fontgen.files import temporary_directory
from fontgen.font import Font, FontInfo, validate_char_count
from fontgen.glyph import Glyph
from fontgen.images.decoding import GrayImage, list_page_indices, read_page
from fontgen.images.loading import create_blank_error, list_images
from fontgen.images.naming import parse_char_from_filename
from fontgen.images.placement import crop_glyph, place_by_ink_bounds
from fontgen.images.png_metadata import (
    GlyphMetadata,
    build_png_info,
    has_valid_checksum,
    read_glyph_metadata,
    write_metadata_backup,
)
from fontgen.images.variants import extract_variants
from fontgen.names import get_glyph_name
from fontgen.outlines.outline import Outline
from fontgen.outlines.trace import trace_or_empty
from fontgen.progress import ProgressCallback, ignore_progress
from fontgen.raster.rasterizer import rasterize_outline
from fontgen.raster.viewport import EM_VIEWPORT, Viewport, fit_viewport

GLYPH_IMAGE_SIZE = 256
_SIDE_BEARING = 50
"""In font units, for a proportional glyph whose image specifies no advance width."""


def write_glyph_images(font: Font, directory: Path, resolution: int = GLYPH_IMAGE_SIZE) -> None:
    """Write a black-on-white PNG, named like `uni6C38.png`, for every non-empty glyph."""
    metadata_by_file_name = {}
    with temporary_directory(directory, directory) as temp_directory:
        for glyph in font.glyphs:
            if glyph.outline:
                temp_path = temp_directory / f"{get_glyph_name(glyph.char)}.png"
                metadata = _write_glyph_image(glyph, font.info, temp_path, resolution)
                metadata_by_file_name[temp_path.name] = metadata
        write_metadata_backup(directory, metadata_by_file_name, resolution)
        for temp_path in list(temp_directory.iterdir()):
            temp_path.replace(directory / temp_path.name)


def validate_image_directory(directory: Path) -> None:
    """Raise `InputError` if `directory` has a glyph PNG that the user created or edited."""
    for path in sorted(directory.glob("*.png")):
        if parse_char_from_filename(path) and not has_valid_checksum(path):
            raise InputError(
                f"{path} was drawn or changed by hand, and could be overwritten. "
                "Move it, or set --pictures to another directory."
            )


def read_image_directory(directory: Path) -> list[Glyph]:
    """Trace every image in `directory`, as `read_glyph_images` does."""
    return read_glyph_images(list_images([directory]))


def read_glyph_images(
    paths: Iterable[Path], on_progress: ProgressCallback = ignore_progress
) -> list[Glyph]:
    """Trace images that are named after their characters. Glyphs are in code point order."""
    path_by_char = map_chars_to_paths(paths)
    glyphs = []
    on_progress(0, len(path_by_char))
    for char in sorted(path_by_char):
        glyphs.append(read_glyph_image(path_by_char[char], char))
        on_progress(len(glyphs), len(path_by_char))
    return glyphs


def map_chars_to_paths(paths: Iterable[Path]) -> dict[str, Path]:
    """Raise `InputError` unless each of `paths` is a single page that names its own character."""
    path_by_char: dict[str, Path] = {}
    for path in paths:
        char = parse_char_from_filename(path)
        if char is None:
            raise InputError(f"{path} names no character. Rename it like uni6C38.png or 永.png.")
        if path.suffix.lower() != ".png" and (page_count := len(list_page_indices(path))) > 1:
            raise InputError(f"{path} has {page_count} pages. Save each glyph as its own file.")
        if path_by_char.setdefault(char, path) != path:
            raise InputError(
                f"{path_by_char[char]} and {path} both name {format_char(char)}. "
                "Remove one of them."
            )
    validate_char_count(len(path_by_char))
    return path_by_char


def read_glyph_image(path: Path, char: str) -> Glyph:
    """Trace an image as the glyph of `char`, using its PNG metadata if it has any."""
    page = read_page(path)
    if metadata := read_glyph_metadata(path):
        # fontgen's images need no foreground extraction, which would classify a solid block as a
        # dark background.
        outline = _trace_coverage(char, 1 - page.gray, metadata.viewport)
        return Glyph(char, outline, metadata.advance, "drawn")
    if not (variants := extract_variants(page)):
        raise create_blank_error(str(path))
    coverage = variants[0].coverage
    height, width = coverage.shape
    if char.isalpha() and not is_proportional(char) and abs(width / height - 1) > 0.02:
        # A full-width glyph has a square em box, so this is a photo or a tight crop.
        (coverage,) = place_by_ink_bounds([crop_glyph(coverage, 1, height)], height, True)
    return trace_glyph_image(char, coverage)


def trace_glyph_image(char: str, coverage: GrayImage) -> Glyph:
    """Trace an image that is one em high. If it is not square, its width is the advance width."""
    height, width = coverage.shape
    outline, advance = _trace_coverage(char, coverage, EM_VIEWPORT), round(EM * width / height)
    if outline and height == width and is_proportional(char):
        x_min, x_max = outline.points[:, 0].min(), outline.points[:, 0].max()
        outline = outline.transformed(Offset(round(_SIDE_BEARING - x_min), 0))
        advance = round(x_max - x_min) + 2 * _SIDE_BEARING
    return Glyph(char, outline, advance, "drawn")


def _write_glyph_image(
    glyph: Glyph, font_info: FontInfo, path: Path, resolution: int
) -> GlyphMetadata:
    viewport = fit_viewport(glyph.outline)
    image = Image.fromarray(255 - rasterize_outline(glyph.outline, viewport, resolution))
    metadata = GlyphMetadata(glyph.advance, viewport)
    image.save(path, pnginfo=build_png_info(metadata, image, font_info), compress_level=1)
    return metadata


def _trace_coverage(char: str, coverage: GrayImage, viewport: Viewport) -> Outline:
    to_font = viewport.get_pixels_to_font(len(coverage))
    return trace_or_empty(coverage - np.float32(0.5), to_font, glyph_name=get_glyph_name(char))


def is_proportional(char: str) -> bool:
    width_class = unicodedata.east_asian_width(char)
    is_alphabetic = char < "\u2000" and char.isalpha()
    return width_class in ("Na", "N", "H") or (width_class == "A" and is_alphabetic)
