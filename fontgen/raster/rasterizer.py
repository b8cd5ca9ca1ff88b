"""Anti-aliased rasterization of paths and outlines with Skia.

Bitmaps have shape (resolution, resolution), with row 0 at the top.
"""

from collections.abc import Iterable

import numpy as np
from fontTools.misc.transform import Transform
from fontTools.pens.basePen import BasePen
from numpy.typing import NDArray

from fontgen.cell import SDF
from fontgen.outlines.outline import Outline
from fontgen.outlines.polygons import Polygon, transform_polygon
from fontgen.raster.sdf import FONT_TO_SUPERSAMPLED, SUPERSAMPLED_RESOLUTION, compute_sdf
from fontgen.raster.skia_loader import skia
from fontgen.raster.viewport import EM_VIEWPORT, Viewport


def rasterize_path(path: "skia.Path", resolution: int) -> NDArray[np.uint8]:
    """Return the coverage, from 0 to 255, of a path in pixel coordinates."""
    bitmap = np.zeros((resolution, resolution), np.uint8)
    canvas = skia.Canvas(bitmap, colorType=skia.kAlpha_8_ColorType)
    canvas.drawPath(path, skia.Paint(AntiAlias=True))
    return bitmap


def rasterize_outline(outline: Outline, viewport: Viewport, resolution: int) -> NDArray[np.uint8]:
    """Return the coverage, from 0 to 255, of `viewport` by an outline in font units."""
    pen = _SkiaPen()
    outline.transformed(viewport.get_font_to_pixels(resolution)).draw(pen)
    return rasterize_path(pen.path, resolution)


def render_polygon_sdf(polygons: Iterable[Polygon], transform: Transform) -> SDF:
    """Return the SDF of `polygons` on the canvas, after applying `transform` in font units."""
    path, to_pixels = skia.Path(), FONT_TO_SUPERSAMPLED.transform(transform)
    for polygon in polygons:
        vertices = transform_polygon(polygon, to_pixels)
        path.addPoly(list(map(skia.Point, vertices.real.tolist(), vertices.imag.tolist())), True)
    return compute_sdf(rasterize_path(path, SUPERSAMPLED_RESOLUTION))


def rasterize_em_box(outline: Outline, resolution: int) -> NDArray[np.float32]:
    """Return the coverage, from 0 to 1, of the em box by an outline in font units."""
    return rasterize_outline(outline, EM_VIEWPORT, resolution).astype(np.float32) / np.float32(255)


class _SkiaPen(BasePen):
    """A pen that builds a `skia.Path`."""

    def __init__(self) -> None:
        super().__init__()
        self.path = skia.Path()

    def _moveTo(self, point: tuple[float, float]) -> None:
        self.path.moveTo(*point)

    def _lineTo(self, point: tuple[float, float]) -> None:
        self.path.lineTo(*point)

    def _curveToOne(self, *points: tuple[float, float]) -> None:
        self.path.cubicTo(*points[0], *points[1], *points[2])
