"""Position and advance width of each kind of character, for a source fitted to a style."""

import re
import unicodedata
from dataclasses import dataclass, replace

import numpy as np
from fontTools.misc.transform import Transform

from fontgen.cell import fit_to_canvas
from fontgen.charsets import get_script
from fontgen.em import EM, EM_CENTER
from fontgen.glyph import Glyph
from fontgen.outlines.outline import Outline
from fontgen.sources.face import Face

# Rules and box-drawing characters must connect to adjacent glyphs; discs and stars have no strokes.
_UNSTYLED_PATTERN = re.compile("[_\u2014\u2015\u203e\u2500-\u25ff\u2605\u2606\uff3f\uffe3]")
_STROKE_MARGIN = 20
"""Canvas margin that lets the model lengthen a stroke, in font units."""
_SLANT_PIVOT_Y = 330
"""Slanted letters pivot at this height in font units, to stay between their sidebearings."""


@dataclass(frozen=True)
class Spacing:
    """The placement and metrics of one glyph, in font units."""

    placement: Transform
    """From the source glyph to its position in the new font."""
    canvas_transform: Transform
    """From that position onto the model's canvas. Tracing applies the inverse."""
    advance: int
    is_full_width: bool
    """Whether the glyph fills the em as hanzi do, so that the predicted layout applies."""
    vertical_bounds: tuple[float, float] | None = None
    """The yMin and yMax that keep a letter on the common baseline and x-height."""

    def restore_heights(self, outline: Outline) -> Outline:
        """Scale `outline` vertically, so that its on-curve points span `vertical_bounds`."""
        if self.vertical_bounds is None or not outline:
            return outline
        heights = outline.points[outline.on_curve, 1]
        (bottom, top), y_min, y_max = self.vertical_bounds, heights.min(), heights.max()
        scale = (top - bottom) / max(y_max - y_min, 1)
        scaled = outline.transformed(Transform(1, 0, 0, scale, 0, bottom - y_min * scale))
        rounded = np.where(scaled.on_curve[:, None], scaled.points.round(), scaled.points)
        return replace(scaled, points=rounded)


def copy_unstyled_glyph(face: Face, char: str) -> Glyph | None:
    """Return the source's glyph for a character that bypasses the model, or else None."""
    if char == "\N{IDEOGRAPHIC SPACE}":
        return Glyph(char, Outline.empty(), EM, "copied")
    if char.isspace():
        mapped_spaces = face.filter_mapped(char + " ")
        advance = round(face.get_advance(mapped_spaces[0])) if mapped_spaces else EM // 4
        return Glyph(char, Outline.empty(), advance, "copied")
    if _UNSTYLED_PATTERN.match(char):
        # In many CJK sources, U+2014 is a proportional Latin dash but U+2015 is full-width.
        source_char = "\u2015" if char == "\u2014" and face.has_glyph("\u2015") else char
        outline, advance = face.get_outline(source_char), round(face.get_advance(source_char))
        if char in "\u2014\u2015" and outline:
            # Chinese and Japanese set two dashes as one rule, so each must span its advance.
            x_min, x_max = outline.points[:, 0].min(), outline.points[:, 0].max()
            if x_min > 0 or x_max < advance:
                scale = advance / (x_max - x_min)
                outline = outline.transformed(Transform(scale, 0, 0, 1, -x_min * scale, 0))
        return Glyph(char, outline, advance, "copied")
    return None


def compute_spacing(face: Face, char: str, transform: Transform, stroke_offset: float) -> Spacing:
    """Return the spacing of `char`.

    `transform` maps the source's em box to the style's. Edges move outward by `stroke_offset`
    font units.
    """
    source_advance, script = face.get_advance(char), get_script(char)
    margin = max(stroke_offset, 0) + _STROKE_MARGIN
    width_class = unicodedata.east_asian_width(char)
    xx, xy, yx, yy, dx, dy = transform
    # Quotation marks and symbols such as × have ambiguous width: the source's advance decides.
    may_be_full_width = script != "latin" or (width_class == "A" and not char.isalpha())
    if width_class in "WF" or (may_be_full_width and source_advance >= 0.98 * EM):
        is_full_width = script not in ("other", "latin")
        if not is_full_width:
            transform = Transform(xx, 0, yx, yy, dx, dy + xy * EM_CENTER[0])
        placement = transform.translate((EM - source_advance) / 2, 0)
        canvas_transform = fit_to_canvas(face.get_bounds(char, placement), False, margin)
        return Spacing(placement, canvas_transform, EM, is_full_width)

    if width_class == "H":
        advance = EM / 2
    else:
        # A combining mark keeps its zero advance.
        advance = source_advance and source_advance * xx + 2 * stroke_offset
    shift = (advance - source_advance * xx) / 2 - yx * _SLANT_PIVOT_Y
    placement = Transform(xx, 0, yx, yy, shift, 0)
    bounds = face.get_bounds(char, placement)
    vertical_bounds = (bounds[1], bounds[3]) if char.isalnum() else None
    canvas_transform = fit_to_canvas(bounds, True, margin)
    return Spacing(placement, canvas_transform, round(advance), False, vertical_bounds)
