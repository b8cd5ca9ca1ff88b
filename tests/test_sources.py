"""Loading of source faces, and fallback among them."""

import subprocess
import sys

import numpy as np
import pytest
from fontTools import subset
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTCollection, TTFont
from fontTools.ttLib.tables.TupleVariation import TupleVariation

import fontgen
from font_helpers import rasterize_glyph, save_references
from fontgen.charsets import get_charset, get_script
from fontgen.sources.bundled import load_bundled_faces
from fontgen.sources.face import Face
from fontgen_weights import SOURCES_DIRECTORY


def write_subset(text, path, flavor=None):
    font, subsetter = TTFont(SOURCES_DIRECTORY / "kai-regular.woff"), subset.Subsetter()
    subsetter.populate(text=text)
    subsetter.subset(font)
    font.flavor = flavor
    font.save(path)
    return path


def build_bar_font(widths):
    """Return a FontBuilder with a bar of `widths[char]` units for each character; 0 is empty."""
    builder, glyphs = FontBuilder(1000), {}
    width_by_name = {f"u{ord(char):X}": width for char, width in widths.items()}
    for name, width in {".notdef": 800, **width_by_name}.items():
        pen = TTGlyphPen(None)
        if width:
            pen.moveTo((100, 0))
            for corner in ((100, 700), (100 + width, 700), (100 + width, 0)):
                pen.lineTo(corner)
            pen.closePath()
        glyphs[name] = pen.glyph()
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(char): f"u{ord(char):X}" for char in widths})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 100)))
    builder.setupHorizontalHeader()
    builder.setupNameTable({"familyName": "Bars", "styleName": "Regular"})
    return builder


def test_bundled_faces_cover_their_charsets():
    for face in load_bundled_faces():
        expected_chars = "".join(
            char for char in get_charset("ksx1001") if get_script(char) == "hangul"
        )
        if "Hangul" not in face.name:
            charset_names = ["gb2312", "kana", "latin", "cyrillic"] + ["hangul"] * (
                "Kai" not in face.name
            )
            expected_chars += "".join(map(get_charset, charset_names))
        expected_chars += face.filter_mapped(get_charset("hangul"))
        assert [
            char for char in expected_chars if not (char.isspace() or face.has_glyph(char))
        ] == []
        assert face.licence_name == "OFL-1.1"
        assert face.copyright


def test_every_container_format_gives_the_same_sdf(tmp_path):
    ttf_path = write_subset("永", tmp_path / "A.TTF")
    collection = TTCollection()
    collection.fonts = [TTFont(ttf_path)]
    collection.save(tmp_path / "c.ttc")
    for path in (ttf_path, tmp_path / "c.ttc", write_subset("永", tmp_path / "d.woff2", "woff2")):
        assert np.array_equal(
            Face(path).render_sdf("永"),
            Face(SOURCES_DIRECTORY / "kai-regular.woff").render_sdf("永"),
        )


def test_a_variable_font_is_instantiated_at_regular_weight(tmp_path):
    builder = build_bar_font({"l": 20})
    builder.setupFvar([("wght", 100, 100, 700, "Weight")], [])
    deltas = [(0, 0), (0, 0), (200, 0), (200, 0)] + [(0, 0)] * 4
    builder.setupGvar({"u6C": [TupleVariation({"wght": (0, 1, 1)}, deltas)]})
    builder.save(tmp_path / "variable.ttf")
    bounds = Face(tmp_path / "variable.ttf").get_bounds("l")
    assert bounds == pytest.approx((100, 0, 220, 700), abs=1)


@pytest.mark.parametrize("data", [b"", b"junk" * 99, b"wOF2" + bytes(99)])
def test_an_invalid_font_raises_with_its_name(tmp_path, data):
    (tmp_path / "junk.ttf").write_bytes(data)
    with pytest.raises(fontgen.InputError, match=r"junk\.ttf is not a font"):
        Face(tmp_path / "junk.ttf")


def test_user_sources_fall_back_to_each_other_but_not_to_bundled_faces(tmp_path):
    build_bar_font({"字": 0, "𠮷": 80}).save(first_path := tmp_path / "bars.ttf")
    sources, output_path = (
        [first_path, write_subset("永和南秋字", tmp_path / "second.ttf")],
        tmp_path / "out.ttf",
    )
    refs = save_references(tmp_path, "kai-regular")
    result = fontgen.make(refs=refs, chars="字𠮷", source=sources, out=output_path)
    assert len(result.sources) == 2
    assert (
        rasterize_glyph(output_path, "𠮷").any(0).sum()
        < 20
        < 80
        < rasterize_glyph(output_path, "字").any(0).sum()
    )
    with pytest.raises(fontgen.InputError, match="No source has 1 of the characters: 田 U"):
        fontgen.make(refs=refs, chars="字田", source=sources, out=output_path)


def test_a_missing_system_library_is_reported(tmp_path):
    (tmp_path / "skia.py").write_text("raise ImportError('libEGL.so.1: cannot open shared object')")
    command = [sys.executable, "-c", "from fontgen_cli.main import main; main()", "make"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 1
    assert len(process.stderr.splitlines()) == 1
    assert "libegl1" in process.stderr
