"""Trace rasterized glyphs, and compare the TrueType result with the font's original outlines.

python benchmarks/tracing.py [--glyphs 100] [--inputs field,noisy] [--sheet FILE.png] [FONT...]
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np
from fontTools.misc.transform import Transform
from fontTools.pens.pointPen import PointToSegmentPen
from fontTools.pens.recordingPen import RecordingPointPen
from fontTools.ttLib import TTFont
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from fontgen.cell import FIELD_TO_FONT, SDF, SDF_RESOLUTION
from fontgen.outlines.crossings import find_crossings
from fontgen.outlines.outline import Outline, OutlinePen
from fontgen.outlines.quadratic import to_quadratic
from fontgen.outlines.trace import trace
from fontgen.raster.skia_loader import skia
from fontgen.sources.face import Face
from fontgen_weights import SOURCES_DIRECTORY

IOU_RESOLUTION = 1024
HANZI = [bytes((row, cell)).decode("gb2312") for row in range(176, 215) for cell in range(161, 255)]


def get_pixel_to_font_transform(resolution: int) -> Transform:
    return FIELD_TO_FONT.scale(SDF_RESOLUTION / resolution)


def render_input(face: Face, char: str, input_kind: str) -> SDF:
    """Return the tracer's input for `char`.

    `input_kind` is `field` for the SDF, `noisy` for the SDF with blur and noise like a model's
    prediction, or a resolution in pixels for coverage.
    """
    if input_kind.isdigit():
        image = face.rasterize(
            char, get_pixel_to_font_transform(int(input_kind)).inverse(), int(input_kind)
        )
        return (image / 255 - 0.5).astype(np.float32)
    field = face.render_sdf(char)
    if input_kind == "noisy":
        noise = gaussian_filter(np.random.default_rng(ord(char)).normal(size=field.shape), 2.5)
        return (gaussian_filter(field, 0.5) + noise * (0.07 / noise.std())).astype(np.float32)
    return field


def convert_to_truetype(outline: Outline) -> tuple[Outline, int]:
    """Return the outline as a TTF would store it, and its point count."""
    points, on_curve, ends = to_quadratic(outline)
    pen = OutlinePen()
    point_pen = PointToSegmentPen(pen)
    for start, end in zip([0, *ends], ends, strict=False):
        point_pen.beginPath()
        for index in range(start, end):
            segment_type = "line" if on_curve[index - 1 if index > start else end - 1] else "qcurve"
            point_pen.addPoint(
                tuple(points[index].tolist()), segment_type if on_curve[index] else None
            )
        point_pen.endPath()
    return pen.to_outline(), len(points)


def to_skia_path(outline: Outline) -> "skia.Path":
    path = skia.Path()
    for start, end in zip([0, *outline.ends], outline.ends, strict=False):
        points = outline.points[[*range(start, end), start]].tolist()
        path.moveTo(*points[0])
        index = 1
        while index < len(points):
            if start + index == end or outline.on_curve[start + index]:
                path.lineTo(*points[index])
                index += 1
            else:
                path.cubicTo(*points[index], *points[index + 1], *points[index + 2])
                index += 3
        path.close()
    return path


def rasterize_outline(outline: Outline) -> NDArray[np.uint8]:
    pixels = np.zeros((IOU_RESOLUTION, IOU_RESOLUTION), np.uint8)
    path = to_skia_path(outline.transformed(get_pixel_to_font_transform(IOU_RESOLUTION).inverse()))
    canvas = skia.Canvas(pixels, colorType=skia.kAlpha_8_ColorType)
    canvas.drawPath(path, skia.Paint(AntiAlias=True))
    return pixels


def count_original_points(path: Path, chars: list[str]) -> int:
    """Return the number of on-curve and off-curve points that the font stores for `chars`."""
    font, pen = TTFont(path), RecordingPointPen()
    glyphs, names = font.getGlyphSet(), font.getBestCmap()
    for char in chars:
        glyphs[names[ord(char)]].drawPoints(pen)
    return sum(call[0] == "addPoint" for call in pen.value)


def measure_tracing(face: Face, chars: list[str], input_kind: str) -> tuple[float, int, int, float]:
    """Return mean IoU, total points, self-intersecting glyph count and CPU ms per glyph."""
    fields = [render_input(face, char, input_kind) for char in chars]
    transform = get_pixel_to_font_transform(len(fields[0]))
    outlines = [trace(field, transform) for field in fields]
    truetype_outlines, point_counts = zip(*map(convert_to_truetype, outlines), strict=True)
    start_time = time.process_time()
    for field in fields:
        to_quadratic(trace(field, transform))
    milliseconds = (time.process_time() - start_time) * 1000 / len(chars)
    ious = []
    for char, truetype_outline in zip(chars, truetype_outlines, strict=True):
        target = (
            face.rasterize(
                char, get_pixel_to_font_transform(IOU_RESOLUTION).inverse(), IOU_RESOLUTION
            )
            > 127
        )
        prediction = rasterize_outline(truetype_outline) > 127
        ious.append(np.count_nonzero(target & prediction) / np.count_nonzero(target | prediction))
    self_intersecting_count = sum(bool(find_crossings(outline)) for outline in outlines)
    return float(np.mean(ious)), sum(point_counts), self_intersecting_count, milliseconds


def write_sample_grid(
    rows: list[list[tuple[Outline, Outline]]], path: Path, tile_size: int = 900
) -> None:
    """Write each target in gray under its trace, with on-curve points red and handles blue."""
    surface = skia.Surface(tile_size * len(rows[0]), tile_size * len(rows))
    canvas = surface.getCanvas()
    canvas.clear(skia.ColorWHITE)
    for y, row in enumerate(rows):
        for x, (target, traced_outline) in enumerate(row):
            to_tile = (
                Transform()
                .translate(x * tile_size, y * tile_size)
                .transform(get_pixel_to_font_transform(tile_size).inverse())
            )
            target, traced_outline = (
                target.transformed(to_tile),
                traced_outline.transformed(to_tile),
            )
            canvas.drawPath(to_skia_path(target), skia.Paint(Color=0xFFD8D8D8, AntiAlias=True))
            stroke = skia.Paint(Style=skia.Paint.kStroke_Style, AntiAlias=True)
            canvas.drawPath(to_skia_path(traced_outline), stroke)
            for point, is_on_curve in zip(
                traced_outline.points.tolist(), traced_outline.on_curve, strict=True
            ):
                paint = skia.Paint(Color=0xFFE00000 if is_on_curve else 0xFF2060FF, AntiAlias=True)
                canvas.drawCircle(*point, 3 if is_on_curve else 1.6, paint)
    surface.makeImageSnapshot().save(str(path), skia.kPNG)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "fonts", nargs="*", type=Path, default=sorted(SOURCES_DIRECTORY.glob("*.woff"))
    )
    parser.add_argument("--glyphs", type=int, default=100)
    parser.add_argument("--inputs", default="field,noisy,128", help="field, noisy or a pixel size")
    parser.add_argument(
        "--sheet", type=Path, help="write an image of each font's first glyph per input"
    )
    options = parser.parse_args()
    input_kinds, rows = options.inputs.split(","), []
    print("| Face | Input | IoU | Points | × designer | Crossed | ms |\n" + "|---" * 7 + "|")
    for path in options.fonts:
        face = Face(path)
        chars = [
            char for char in random.Random(0).sample(HANZI, len(HANZI)) if face.filter_mapped(char)
        ]
        chars = list(filter(face.has_glyph, chars[: options.glyphs]))
        original_point_count = count_original_points(path, chars)
        for input_kind in input_kinds:
            iou, point_count, self_intersecting_count, milliseconds = measure_tracing(
                face, chars, input_kind
            )
            print(
                f"| {path.stem} | {input_kind} | {iou:.3f} | {point_count / len(chars):.0f} "
                f"| {point_count / original_point_count:.2f} | {self_intersecting_count} "
                f"| {milliseconds:.2f} |"
            )
        fields = [render_input(face, chars[0], input_kind) for input_kind in input_kinds]
        rows.append(
            [
                (face.get_outline(chars[0]), trace(field, get_pixel_to_font_transform(len(field))))
                for field in fields
            ]
        )
    if options.sheet:
        write_sample_grid(rows, options.sheet)


if __name__ == "__main__":
    main()
