"""A source face whose glyphs are rendered in an `OutlineStyle`."""

from dataclasses import replace

import numpy as np
from fontTools.misc.transform import Identity, Transform

from fontgen.cell import SDF
from fontgen.checks.strokes import detect_stroke_defects
from fontgen.generation.hairlines import count_gaps, estimate_half_width
from fontgen.outlines.polygons import flatten_outline
from fontgen.raster.rasterizer import render_polygon_sdf
from fontgen.sources.face import Face
from fontgen.style.outline_style import OutlineStyle

MIN_EDGE_LENGTH_RATIO = 0.88
MIN_FACETED_WIDTH_RATIO = 0.65


class RestyledFace(Face):
    """Only `render_sdf` applies `style`. Names, metrics and outlines are those of `face`."""

    def __init__(self, face: Face, style: OutlineStyle) -> None:
        vars(self).update(vars(face))
        self.style = style
        # The stroke checks take the source as correct, so a glyph that the style would clog
        # gets a milder one. Thinner strokes leave the gaps open, and the model restores the
        # weight.
        milder = replace(style, offset=style.offset - 0.05, contrast=0.7 * style.contrast)
        mildest = replace(milder, facet=0, contrast=style.contrast / 2, dot=None)
        self._attempts = list(dict.fromkeys([style, milder, mildest]))

    def render_sdf(self, char: str, transform: Transform = Identity) -> SDF:
        original = super().render_sdf(char, transform)
        polygons = flatten_outline(self.get_outline(char))
        attempts = self._attempts
        if self.style.facet:
            facets = OutlineStyle(facet=self.style.facet, max_facet_turn=self.style.max_facet_turn)
            faceted = render_polygon_sdf(facets.restyle_glyph(polygons), transform)
            if _is_pinched(faceted, original):
                attempts = [replace(style, facet=0) for style in attempts]
        for style in attempts:
            restyled = render_polygon_sdf(style.restyle_glyph(polygons), transform)
            if not _is_clogged(restyled, original):
                return restyled
        return original


def _is_pinched(faceted: SDF, original: SDF) -> bool:
    """The two sides of a stroke are faceted separately, and may converge."""
    erosion = np.float32(MIN_FACETED_WIDTH_RATIO * estimate_half_width(original))
    return count_gaps(faceted - erosion, original - erosion) > 0


def _is_clogged(restyled: SDF, original: SDF) -> bool:
    """Strokes that merge lose edge length. Their other findings only show that they moved."""
    length, original_length = (np.count_nonzero(abs(sdf) < 0.5) for sdf in (restyled, original))
    kinds = {finding.kind for finding in detect_stroke_defects(restyled, original).findings}
    return bool(length < MIN_EDGE_LENGTH_RATIO * original_length) or "filled-counter" in kinds
