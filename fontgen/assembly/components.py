"""Converts the shapes that glyphs reuse to UFO components, and decomposes them for compiling.

A shape is an unencoded, unexported glyph. Its name ends in a hash of its original outline, so that
a later run finds it even if it has been edited, and never confuses it with another shape.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from fontTools.misc.transform import Offset

from fontgen.assembly.named_glyph import ComponentReference, NamedGlyph
from fontgen.glyph import Glyph
from fontgen.outlines.editing import concatenate_outlines, remove_overlaps
from fontgen.outlines.outline import Outline

SKIP_EXPORT_KEY = "public.skipExportGlyphs"


def split_components(glyph: Glyph, shapes: dict[str, NamedGlyph]) -> NamedGlyph:
    """Return `glyph` with a component for each reused shape, and add those to `shapes` by name."""
    named_glyph = NamedGlyph.from_glyph(glyph)
    if not glyph.composition:
        return named_glyph
    references = []
    for component in glyph.composition.components:
        name = f"{component.name}.{_hash_outline(component.outline)}"
        if name not in shapes:
            shapes[name] = NamedGlyph(name, None, component.outline, glyph.advance)
        references.append(ComponentReference(name, *map(round, component.offset)))
    return replace(named_glyph, outline=glyph.composition.contours, components=tuple(references))


def decompose_glyph(glyph: NamedGlyph, shapes: Mapping[str, NamedGlyph]) -> Outline:
    """Return the outline to compile. The `shapes` must be as `split_components` returned them.

    Coordinates are rounded as in a GLIF, so that a font does not depend on whether a UFO is
    written with it.
    """
    outline = _round_outline(glyph.outline)
    if not glyph.components:
        return outline
    reused = concatenate_outlines(
        [
            _round_outline(shapes[name].outline).transformed(Offset(x, y))
            for name, x, y in glyph.components
        ]
    )
    # The outline stage lets shapes touch each other, but not the traced contours.
    if len(glyph.components) > 1:
        reused = remove_overlaps(reused) or reused
    return concatenate_outlines([outline, reused])


def _round_outline(outline: Outline) -> Outline:
    return Outline(outline.points.round(), outline.on_curve, outline.ends)


def _hash_outline(outline: Outline) -> str:
    return hashlib.sha256(np.rint(outline.points).astype("<i4").tobytes()).hexdigest()[:6]
