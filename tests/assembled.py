"""Small real fonts for the assembly and extension tests, and helpers that inspect font files."""

from contextlib import contextmanager
from functools import cache
from pathlib import Path

import ots
import pathops
import ufoLib2
import uharfbuzz as hb
from fontTools.ttLib import TTFont

from fontgen.font import Font, FontInfo
from fontgen.glyph import Glyph
from fontgen.outlines.outline import Outline
from fontgen.sources.face import Face
from fontgen.sources.kerning import read_kerning
from fontgen_weights import SOURCES_DIRECTORY

CHARS = "永和回田あっー응。「」！AVgo"


@cache
def load_face(name: str) -> Face:
    return Face(SOURCES_DIRECTORY / f"{name}.woff")


def load_glyphs(chars: str, source: str = "serif-light") -> list[Glyph]:
    return [
        Glyph(char, load_face(source).get_outline(char), round(load_face(source).get_advance(char)))
        for char in chars
    ]


def build_font(chars: str = CHARS, source: str = "serif-light", **info) -> Font:
    kerning = read_kerning(SOURCES_DIRECTORY / f"{source}.woff", chars)
    return Font(FontInfo(**info), load_glyphs(chars, source), frozenset({18}), kerning)


def assert_ots_passes(path: Path) -> None:
    result = ots.sanitize(str(path), capture_output=True)
    assert result.returncode == 0, result.stderr


def shape_text(path: Path, text: str, direction: str = "ltr") -> list[tuple[str, hb.GlyphPosition]]:
    """Return the name and position of each glyph that HarfBuzz produces for `text`."""
    buffer = hb.Buffer()
    buffer.add_str(text)
    buffer.guess_segment_properties()
    buffer.direction = direction
    hb.shape(hb.Font(hb.Face(path.read_bytes())), buffer)
    glyph_order = TTFont(path).getGlyphOrder()
    names = [glyph_order[info.codepoint] for info in buffer.glyph_infos]
    return list(zip(names, buffer.glyph_positions, strict=True))


def read_glyph_path(path: Path, char_or_name: str) -> pathops.Path:
    """Return the outline of a glyph of the font at `path`."""
    font, glyph_path = TTFont(path), pathops.Path()
    name = font.getBestCmap()[ord(char_or_name)] if len(char_or_name) == 1 else char_or_name
    font.getGlyphSet()[name].draw(glyph_path.getPen())
    return glyph_path


def compute_iou(first: pathops.Path | Outline, second: Outline) -> float:
    """Return the intersection over union of two filled outlines."""
    first_path, second_path = pathops.Path(), pathops.Path()
    first.draw(first_path.getPen())
    second.draw(second_path.getPen())
    intersection = pathops.op(first_path, second_path, pathops.PathOp.INTERSECTION)
    return intersection.area / pathops.op(first_path, second_path, pathops.PathOp.UNION).area


@contextmanager
def edit_ufo(path):
    """Simulate a font editor, which rewrites every file with its own formatting."""
    ufo = ufoLib2.Font.open(path, lazy=False)
    yield ufo
    for glyph in ufo:
        glyph.lib["com.example.editor"] = "saved"
    ufo.save(path, overwrite=True)


def read_files(directory: Path) -> dict[Path, bytes]:
    return {
        path.relative_to(directory): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }
