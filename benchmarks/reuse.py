"""Extend a subset of each font, and compare the new glyphs with the font's own.

python benchmarks/reuse.py [--keys 500] [--glyphs 48] [--weights NAME] [--sheet FILE.png] FONT...
"""

import argparse
import random
import tempfile
from pathlib import Path

import numpy as np
from fontTools import subset
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw

import fontgen
from fontgen.charsets import get_charset, get_script
from fontgen.extenders import open_extender
from fontgen.glyph import Glyph
from fontgen.outlines.outline import Outline
from fontgen.raster.rasterizer import rasterize_em_box
from fontgen.raster.viewport import EM_VIEWPORT
from fontgen.sources.face import Face

CELL_SIZE = 400
SHEET_GLYPH_COUNT = 2


def select_chars(path: Path, count: int) -> str:
    """Return random common hanzi of the font, or hangul if it has more of those."""
    face = Face(path)
    candidates = (
        [c for c in get_charset(charset) if c > "㐀" and get_script(c) == script]
        for charset, script in (("gb2312", "hanzi"), ("ksx1001", "hangul"))
    )
    chars = max((list(filter(face.has_glyph, chars)) for chars in candidates), key=len)
    random.Random(0).shuffle(chars)
    return "".join(chars[:count])


def extend_subset(path: Path, key_chars: str, chars: str, weights: str | None) -> list[Glyph]:
    font, subsetter = TTFont(path), subset.Subsetter(subset.Options(layout_features=[]))
    subsetter.populate(text=key_chars)
    subsetter.subset(font)
    font.flavor = None
    with tempfile.TemporaryDirectory() as directory:
        key_path = Path(directory, "keys.otf" if "CFF " in font else "keys.ttf")
        font.save(key_path)
        result = fontgen.extend(
            key_path, chars=chars, weights=weights, out=key_path, accept_licence=True
        )
    glyphs = {glyph.char: glyph for glyph in result.font.glyphs}
    return [glyphs[char] for char in chars]


def measure_reused_fraction(glyph: Glyph) -> float:
    """Return the fraction of the glyph's area that its components cover."""
    if not glyph.composition:
        return 0.0
    if not glyph.composition.contours:
        return 1.0
    traced_area = rasterize_em_box(glyph.composition.contours, 256).sum()
    return float(1 - traced_area / rasterize_em_box(glyph.outline, 256).sum())


def draw_cell(outline: Outline, traced: Outline) -> Image.Image:
    """Draw `outline` in blue and `traced` over it in gray, with the on-curve points."""
    image = Image.new("RGB", (CELL_SIZE, CELL_SIZE), "white")
    for layer, color in ((outline, "#9cc3ec"), (traced, "#c8c8c8")):
        if layer:
            coverage = rasterize_em_box(layer, CELL_SIZE)
            image.paste(color, mask=Image.fromarray((255 * coverage).astype(np.uint8)))
    points = outline.transformed(EM_VIEWPORT.get_font_to_pixels(CELL_SIZE)).points
    draw = ImageDraw.Draw(image)
    for x, y in points[outline.on_curve].round():
        draw.rectangle((x - 1, y - 1, x + 1, y + 1), "black")
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fonts", nargs="+", type=Path)
    parser.add_argument("--keys", type=int, default=500)
    parser.add_argument("--glyphs", type=int, default=48)
    parser.add_argument("--weights")
    parser.add_argument("--sheet", type=Path)
    options = parser.parse_args()
    sheet = Image.new("RGB", (2 * SHEET_GLYPH_COUNT * CELL_SIZE, len(options.fonts) * CELL_SIZE))
    for row, path in enumerate(options.fonts):
        chars = select_chars(path, options.glyphs + options.keys)
        new_chars, key_chars = chars[: options.glyphs], chars[options.glyphs :]
        glyphs = extend_subset(path, key_chars, new_chars, options.weights)
        fractions = np.array([measure_reused_fraction(glyph) for glyph in glyphs])
        print(
            f"{path.stem:24} with components {(fractions > 0).mean():.0%}  "
            f"only components {(fractions == 1).mean():.0%}  area {fractions.mean():.0%}",
            flush=True,
        )
        if not options.sheet:
            continue
        original = open_extender(path)
        for index, glyph in enumerate(glyphs[:SHEET_GLYPH_COUNT]):
            traced = glyph.composition.contours if glyph.composition else glyph.outline
            true = original.get_glyph(glyph.char).outline
            cells = draw_cell(glyph.outline, traced), draw_cell(true, Outline.empty())
            for column, cell in enumerate(cells, 2 * index):
                sheet.paste(cell, (column * CELL_SIZE, row * CELL_SIZE))
    if options.sheet:
        sheet.quantize(16).save(options.sheet, optimize=True)


if __name__ == "__main__":
    main()
