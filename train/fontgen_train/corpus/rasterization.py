"""Rasterizing a font's glyphs to the SDFs that a corpus stores."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from fontTools.misc.transform import Identity, Transform

from fontgen.cell import SDF, fit_to_canvas
from fontgen.charsets import get_script
from fontgen.em import EM_CENTER
from fontgen.outlines.polygons import flatten_outline
from fontgen.raster.rasterizer import render_polygon_sdf
from fontgen.sources.face import Face
from fontgen.style.outline_style import OutlineStyle, has_plain_terminals


class GlyphRenderer:
    """Renders the non-empty glyphs `chars` of a face, centered per script.

    Fonts disagree on the em box, and hangul often have a narrower advance than hanzi.
    """

    def __init__(self, face: Face, chars: str) -> None:
        self._face = face
        self._get_polygons = lru_cache(400)(lambda char: flatten_outline(face.get_outline(char)))
        chars_by_script: dict[str, list[str]] = {}
        for char in chars:
            chars_by_script.setdefault(get_script(char), []).append(char)
        self._centering = {
            script: _compute_centering(face, script_chars)
            for script, script_chars in chars_by_script.items()
        }
        # Punctuation is off center by design, so it takes the translation of the main script.
        self._centering["other"] = (
            self._centering.get("hanzi") or self._centering.get("hangul") or Identity
        )

    def render_sdf(self, char: str, style: OutlineStyle | None = None) -> SDF:
        script = get_script(char)
        centering = self._centering[script]
        canvas_transform = fit_to_canvas(self._face.get_bounds(char, centering), script == "latin")
        transform = canvas_transform.transform(centering)
        if style is None:
            return self._face.render_sdf(char, transform)
        return render_polygon_sdf(style.restyle_glyph(self._get_polygons(char)), transform)

    def has_plain_terminals(self, chars: list[str]) -> bool:
        return has_plain_terminals(list(map(self._get_polygons, chars)))


def rasterize_glyphs(face: Face, chars: str) -> Iterator[tuple[str, SDF]]:
    """Yield (character, SDF) for the non-empty glyphs among `chars`."""
    present_chars = "".join(filter(face.has_glyph, chars))
    renderer = GlyphRenderer(face, present_chars)
    return ((char, renderer.render_sdf(char)) for char in present_chars)


def _compute_centering(face: Face, chars: list[str]) -> Transform:
    """Return the translation from the median center of the ink bounds to EM_CENTER."""
    bounds = np.array([face.get_bounds(char) for char in chars[:200]])
    median_center = np.median(bounds[:, :2] + bounds[:, 2:], axis=0) / 2
    return Transform().translate(*(EM_CENTER - median_center))
