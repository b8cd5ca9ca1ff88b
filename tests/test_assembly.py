import base64
import random
import subprocess
import sys

import numpy as np
import pytest
from fontTools.misc.transform import Scale
from fontTools.ttLib import TTFont

from assembled import (
    CHARS,
    assert_ots_passes,
    build_font,
    compute_iou,
    load_glyphs,
    read_glyph_path,
    shape_text,
)
from fontgen.assembly.write import validate_font_outputs, write_font
from fontgen.errors import InputError
from fontgen.font import MAX_ENCODED_GLYPHS, Font, FontInfo, LineMetrics
from fontgen.glyph import Glyph
from fontgen.outlines.outline import Outline
from fontgen.sources.kerning import read_kerning
from fontgen_weights import SOURCES_DIRECTORY

BINARY_SUFFIXES = ["ttf", "otf", "woff2"]
TRIANGLE = Outline(np.array([[0.0, 0], [500, 0], [0, 500]]), np.ones(3, np.bool_), np.array([3]))


@pytest.fixture(scope="module")
def font_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fonts") / "新 directory"
    paths = {suffix: directory / f"字 a.{suffix}" for suffix in BINARY_SUFFIXES}
    write_font(build_font(), list(paths.values()))
    return paths


@pytest.mark.parametrize("suffix", BINARY_SUFFIXES)
def test_every_format_is_valid_and_contains_the_glyphs(font_paths, suffix):
    assert_ots_passes(font_paths[suffix])
    font = TTFont(font_paths[suffix])
    assert set(font.getBestCmap()) == set(map(ord, CHARS + " \xa0"))
    assert (
        font.getGlyphOrder()[0] == ".notdef"
        and read_glyph_path(font_paths[suffix], ".notdef").area > 0
    )
    for glyph in load_glyphs(CHARS):
        glyph_path = read_glyph_path(font_paths[suffix], glyph.char)
        assert compute_iou(glyph_path, glyph.outline) > 0.97
        assert glyph_path.clockwise == (suffix != "otf")
        assert font["hmtx"][f"uni{ord(glyph.char):04X}"][0] == glyph.advance


@pytest.mark.parametrize("suffix", ["ttf", "otf"])
def test_large_deltas_are_encoded_exactly(tmp_path, suffix):
    sizes = [1, 107, 108, 255, 256, 1131, 1132, 16_000]
    glyphs = [
        Glyph(chr(0x4E00 + index), TRIANGLE.transformed(Scale(size / 500)), size)
        for index, size in enumerate(sizes)
    ]
    write_font(Font(FontInfo(), glyphs), [path := tmp_path / f"a.{suffix}"])
    for glyph, size in zip(glyphs, sizes, strict=True):
        assert set(read_glyph_path(path, glyph.char).points) == {(0, 0), (size, 0), (0, size)}


def test_metrics_and_maxp_match_fonttools_recalculation(font_paths, tmp_path):
    font = TTFont(font_paths["ttf"])
    font.ensureDecompiled()
    font.save(tmp_path / "recompiled.ttf")
    actual, expected = TTFont(font_paths["ttf"]), TTFont(tmp_path / "recompiled.ttf")
    for tag in "hhea", "vhea", "hmtx":
        assert actual.reader[tag] == expected.reader[tag]
    assert vars(actual["maxp"]) == vars(expected["maxp"])


@pytest.mark.parametrize("suffix", ["ttf", "otf"])
def test_horizontal_text_is_kerned(font_paths, suffix):
    (_, first), _ = shape_text(font_paths[suffix], "AV")
    kerning = build_font().kerning["A", "V"]
    assert kerning < -50 and first.x_advance == load_glyphs("A")[0].advance + kerning
    assert [name for name, _ in shape_text(font_paths[suffix], "永。")] == ["uni6C38", "uni3002"]


@pytest.mark.parametrize("suffix", ["ttf", "otf"])
def test_vertical_text_uses_vertical_forms(font_paths, suffix):
    shaped = shape_text(font_paths[suffix], "「永っー。」", "ttb")
    assert [name.endswith(".vert") for name, _ in shaped] == [True, False, True, True, True, True]
    metrics = {(position.y_advance, position.x_offset, position.y_offset) for _, position in shaped}
    assert metrics == {(-1000, -500, -880)}
    left, bottom, _, _ = read_glyph_path(font_paths[suffix], "uni3002.vert").bounds
    assert left > 500 and bottom > 380
    left, bottom, right, top = read_glyph_path(font_paths[suffix], "uni300C.vert").bounds
    assert right - left > top - bottom and top < 380
    dash = read_glyph_path(font_paths[suffix], "uni30FC.vert")
    assert dash.bounds[3] - dash.bounds[1] > 600 and dash.clockwise == (suffix == "ttf")


def test_east_asian_tables_are_written(font_paths):
    font = TTFont(font_paths["ttf"])
    os2, head = font["OS/2"], font["head"]
    assert (os2.ulCodePageRange1, os2.fsType, os2.fsSelection & 0x80) == (1 << 18, 0, 0x80)
    assert 59 in os2.getUnicodeRanges()
    assert (os2.sTypoAscender, os2.sTypoDescender, font["hhea"].ascent) == (940, -180, 940)
    assert (os2.usWinAscent, os2.usWinDescent) == (head.yMax, -head.yMin)
    assert font["gasp"].gaspRange == {0xFFFF: 15} and font["meta"].data["dlng"] == "Hans"
    assert font["BASE"].table.VertAxis.BaseTagList.BaselineTag == ["icfb", "icft", "ideo", "romn"]
    assert TTFont(font_paths["otf"])["VORG"].defaultVertOriginY == 880


def test_metadata_is_written_to_name_and_os2(tmp_path):
    font = build_font(
        "永",
        family="Trial",
        style="Semi Bold",
        version="2.5",
        designer="Ada",
        vendor_id="AB",
        copyright="© 甲\nSecond",
        licence="Terms",
        fs_type=8,
        local_families={"zh-Hans": "试宋"},
        line_metrics=LineMetrics(1000, -200, 10),
    )
    write_font(font, [path := tmp_path / "a.otf"])
    font = TTFont(path)
    names = [font["name"].getDebugName(name_id) for name_id in (0, 1, 2, 5, 9, 13, 16)]
    assert names == [
        "© 甲\nSecond",
        "Trial Semi Bold",
        "Regular",
        "Version 2.500",
        "Ada",
        "Terms",
        "Trial",
    ]
    assert str(font["name"].getName(16, 3, 1, 0x804)) == "试宋"
    os2 = font["OS/2"]
    assert (os2.usWeightClass, os2.fsType, os2.achVendID, os2.sTypoLineGap) == (600, 8, "AB  ", 10)


def test_chromium_renders_the_woff2(font_paths, page):
    data = base64.b64encode(font_paths["woff2"].read_bytes()).decode()
    script = """async data => {
        const face = new FontFace("TestFont", `url(data:font/woff2;base64,${data})`);
        document.fonts.add(await face.load());
        const context = document.createElement("canvas").getContext("2d");
        context.font = "100px TestFont";
        context.fillText("回", 0, 100);
        const pixels = context.getImageData(0, 0, 100, 120).data;
        const alpha = pixels.filter((_, index) => index % 4 == 3);
        return [context.measureText("永回").width, alpha.reduce((a, b) => a + b) / 255];
    }"""
    width, covered_area = page.evaluate(script, data)
    assert width == pytest.approx(200, abs=0.1)
    assert covered_area == pytest.approx(
        read_glyph_path(font_paths["ttf"], "回").area / 100, rel=0.25
    )


@pytest.mark.parametrize(
    ("codes", "formats"),
    [
        ([0x6C38, 0x20BB7], {4, 12}),
        (range(0x4E00, 0xA000, 2), {4}),
        (
            random.Random(0).sample([*range(0x3400, 0xD7A4), *range(0x20000, 0x2A6E0)], 30_000),
            {4, 12},
        ),
    ],
    ids=["astral", "alternating", "scattered"],
)
def test_cmap_round_trips(tmp_path, codes, formats):
    glyphs = [Glyph(chr(code), TRIANGLE, 1000) for code in codes]
    write_font(Font(FontInfo(), glyphs), [path := tmp_path / "a.ttf"])
    assert_ots_passes(path)
    font = TTFont(path)
    full_cmap, bmp_cmap = font.getBestCmap(), font["cmap"].getcmap(3, 1).cmap
    assert {table.format for table in font["cmap"].tables} == formats
    assert set(full_cmap) == {*codes, 0x20, 0xA0}
    assert all(int(name.lstrip("uni"), 16) == code for code, name in full_cmap.items())
    assert bmp_cmap == {code: name for code, name in full_cmap.items() if code <= max(bmp_cmap)}
    assert max(bmp_cmap) >= min(0xB000, max(code for code in codes if code < 0xFFFF))


def test_too_many_or_duplicate_glyphs_are_rejected():
    with pytest.raises(InputError, match="several fonts"):
        Font(FontInfo(), [Glyph("a", TRIANGLE, 1)] * (MAX_ENCODED_GLYPHS + 1))
    with pytest.raises(InputError, match=r"永 U\+6C38"):
        Font(FontInfo(), load_glyphs("永永"))


def test_source_date_epoch_makes_runs_identical(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    font = build_font()
    for name, glyphs in ("a", font.glyphs), ("b", font.glyphs[::-1]):
        paths = [tmp_path / f"{name}.{suffix}" for suffix in BINARY_SUFFIXES]
        write_font(Font(font.info, glyphs, font.code_pages, font.kerning), paths)
    for suffix in BINARY_SUFFIXES:
        assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()
    head = TTFont(tmp_path / "a.ttf")["head"]
    assert head.created == head.modified == 1_700_000_000 + 2_082_844_800


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.png", "no font format"),
        ("dir.ttf", "is a directory"),
        ("file/a.ttf", "not a writable"),
        ("x" * 300 + ".ttf", "too long"),
    ],
)
def test_invalid_output_paths_are_rejected(tmp_path, name, cause):
    (tmp_path / "dir.ttf").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=cause):
        validate_font_outputs([tmp_path / name])


def test_kerning_stays_within_a_script():
    kerning = read_kerning(SOURCES_DIRECTORY / "serif-light.woff", "AVГА.永")
    assert kerning["A", "V"] < 0 and kerning["Г", "А"] < 0 and kerning["V", "."] < 0
    assert ("V", "А") not in kerning and not any("永" in pair for pair in kerning)


def test_assembly_never_imports_torch():
    modules = "fontgen.assembly.write, fontgen.images.glyph_images, fontgen.extenders"
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
