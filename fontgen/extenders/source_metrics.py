"""Metrics of new glyphs that the extended font cannot supply, and their source faces can."""

from collections.abc import Collection, Sequence

import numpy as np
from fontTools.misc.transform import Transform

from fontgen.em import EM
from fontgen.extenders.base import is_full_width
from fontgen.glyph import Glyph
from fontgen.sources.face import Face
from fontgen.sources.kerning import read_kerning

_MIN_MEASURABLE_EXTENT = 400
"""In font units. A smaller extent, such as the height of 一, depends mostly on stroke weight."""


def restore_source_size(glyphs: Sequence[Glyph], faces: Sequence[Face]) -> list[Glyph]:
    """Transform the generated full-width glyphs together, to their size and position in `faces`.

    This is for a style fitted on letters, whose proportions say nothing about the size of hanzi.
    """
    full_width_glyphs = {
        glyph.char: glyph
        for glyph in glyphs
        if glyph.outline
        and glyph.origin in ("generated", "retried")
        and is_full_width(glyph.char, glyph.advance == EM)
    }
    generated_boxes, source_boxes = [], []
    for char, glyph in full_width_glyphs.items():
        if face := _find_face(faces, char):
            generated_boxes.append([glyph.outline.points.min(0), glyph.outline.points.max(0)])
            centering = Transform().translate((EM - face.get_advance(char)) / 2, 0)
            source_boxes.append(np.reshape(face.get_bounds(char, centering), (2, 2)))
    if not source_boxes:
        return list(glyphs)
    # Shaped (glyphs, minimum and maximum, x and y).
    generated, source = np.array(generated_boxes), np.array(source_boxes)
    source_extents = np.ptp(source, axis=1)
    ratios = np.ma.masked_where(
        source_extents < _MIN_MEASURABLE_EXTENT, source_extents / np.ptp(generated, axis=1).clip(1)
    )
    scale = np.ma.median(ratios, axis=0).filled(np.ma.median(ratios) if ratios.count() else 1)
    offset = np.median(source.mean(1) - scale * generated.mean(1), axis=0)
    transform = Transform(scale[0], 0, 0, scale[1], *offset)
    return [
        glyph.transformed(transform) if glyph.char in full_width_glyphs else glyph
        for glyph in glyphs
    ]


def read_source_kerning(
    glyphs: Sequence[Glyph], existing_chars: Collection[str], faces: Sequence[Face]
) -> dict[tuple[str, str], int]:
    """Return the kerning in `faces` of each pair with at least one of `glyphs`, in font units."""
    kerning: dict[tuple[str, str], int] = {}
    for face in faces:
        scales = {
            glyph.char: glyph.advance / face.get_advance(glyph.char)
            for glyph in glyphs
            if glyph.advance
            and not is_full_width(glyph.char, glyph.advance == EM)
            and _find_face(faces, glyph.char) is face
            and face.get_advance(glyph.char)
        }
        if not scales:
            continue
        chars = [*existing_chars, *(glyph.char for glyph in glyphs)]
        for (left, right), value in read_kerning(face.path, chars).items():
            if scale := scales.get(left) or scales.get(right):
                kerning.setdefault((left, right), round(value * scale))
    return kerning


def _find_face(faces: Sequence[Face], char: str) -> Face | None:
    return next((face for face in faces if face.filter_mapped(char)), None)
