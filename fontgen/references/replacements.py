"""The glyphs of `replace --drawings`, which are read, verified and placed as references are."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from fontgen.glyph import Glyph
from fontgen.images.glyph_images import (
    is_proportional,
    map_chars_to_paths,
    read_glyph_image,
    trace_glyph_image,
)
from fontgen.images.loading import describe_skipped_files, list_images
from fontgen.images.placement import are_em_boxes, uncrop_glyph
from fontgen.images.png_metadata import read_glyph_metadata
from fontgen.references.drawing import Drawing
from fontgen.references.letters import fits_frame
from fontgen.references.load import get_max_resolution, place_drawings, trace_reference
from fontgen.references.matching import CharMatcher
from fontgen.references.pages import PageReader, PageSource
from fontgen.references.verification import verify_drawings
from fontgen.sources.face import Face


def trace_replacements(
    paths: Sequence[Path], load_faces: Callable[[], Sequence[Face]]
) -> tuple[list[Glyph], list[str]]:
    """Return the glyphs of images that are named after their characters, and notes on them."""
    path_by_char, matcher = map_chars_to_paths(list_images(paths)), CharMatcher(load_faces)
    glyphs, drawings = [], []
    for char, path in path_by_char.items():
        if read_glyph_metadata(path):
            glyphs.append(read_glyph_image(path, char))
        else:
            reader = PageReader(matcher, char, get_max_resolution(len(path_by_char)), False)
            (drawing,) = reader.read_drawings(PageSource(path, 0, path.name), 1)
            drawings.append(replace(drawing, char=char))
    # A replacement may deliberately have the form of another character, such as a variant.
    drawings = verify_drawings(drawings, matcher, may_reject=False) if drawings else []
    loose_drawings = []
    for drawing in drawings:
        if drawing.char and _has_em_frame(drawing, drawing.char, matcher):
            glyph = trace_glyph_image(drawing.char, uncrop_glyph(drawing.crop))
            glyphs.append(replace(glyph, findings=drawing.findings))
        else:
            loose_drawings.append(drawing)
    if loose_drawings:
        glyphs += map(trace_reference, place_drawings(loose_drawings, "ink", matcher))
    notes = describe_skipped_files(paths) + [note for item in drawings for note in item.notes]
    return sorted(glyphs, key=lambda glyph: glyph.char), notes


def _has_em_frame(drawing: Drawing, char: str, matcher: CharMatcher) -> bool:
    """Return whether the image is one em high, and as wide as the glyph's advance."""
    height, width = drawing.crop.image_size
    bounds = matcher.get_bounds(char)
    if is_proportional(char):
        max_width = drawing.crop.coverage.shape[1] + 0.35 * height
        return (width == height or width < max_width) and (
            not bounds or fits_frame(drawing.crop, bounds)
        )
    is_small = not char.isalpha() and (not bounds or fits_frame(drawing.crop, bounds))
    return width == height and (is_small or are_em_boxes([drawing.crop]))
