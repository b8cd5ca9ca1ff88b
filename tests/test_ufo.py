import resource
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
import ufoLib2
from fontTools.ttLib import TTFont

from assembled import (
    CHARS,
    assert_ots_passes,
    build_font,
    compute_iou,
    edit_ufo,
    load_glyphs,
    read_files,
    read_glyph_path,
    shape_text,
)
from fontgen.assembly.ufo_read import read_ufo
from fontgen.assembly.ufo_write import update_ufo
from fontgen.assembly.write import validate_font_outputs, write_font
from fontgen.errors import FontgenError, InputError
from fontgen.glyph import Finding


@pytest.fixture
def path(tmp_path):
    font = build_font(family="First")
    flagged = replace(font.glyphs[1], findings=(Finding("speck", "a <speck>", 2),))
    write_font(
        replace(font, glyphs=[font.glyphs[0], flagged, *font.glyphs[2:]]), [tmp_path / "a.ufo"]
    )
    return tmp_path / "a.ufo"


def draw_square(glyph, left, bottom, size, clockwise=False):
    corners = [(0, 0), (size, 0), (size, size), (0, size)][:: -1 if clockwise else 1]
    pen = glyph.getPointPen()
    pen.beginPath()
    for x, y in corners:
        pen.addPoint((left + x, bottom + y), "line")
    pen.endPath()


def build_ttf(path):
    write_font(read_ufo(path), [output_path := path.with_suffix(".ttf")])
    assert_ots_passes(output_path)
    return output_path


def test_ufo_is_valid_cubic_and_marks_flagged_glyphs(path):
    ufo = ufoLib2.Font.open(path, lazy=False, validate=True)
    assert ufo.glyphOrder[:3] == [".notdef", "uni0020", "uni0041"]
    assert set(ufo.glyphOrder) == set(ufo.keys())
    points = [point for contour in ufo["uni6C38"] for point in contour]
    assert {point.type for point in points} == {None, "line", "curve"}
    assert any(point.smooth for point in points)
    assert compute_iou(ufo["uni6C38"], load_glyphs("永")[0].outline) > 0.98
    assert [(glyph.name, glyph.note) for glyph in ufo if glyph.markColor] == [
        ("uni548C", "speck: a <speck>")
    ]
    assert "sub uni3002 by uni3002.vert;" in ufo.features.text
    assert ufo.lib["org.fontgen.record"]["version"] == 2


def test_build_from_ufo_matches_direct_output(path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    write_font(build_font(), [path, direct_path := path.with_name("direct.ttf")])
    assert build_ttf(path).read_bytes() == direct_path.read_bytes()
    assert compute_iou(read_glyph_path(direct_path, "永"), load_glyphs("永")[0].outline) > 0.97


def test_resaving_without_edits_preserves_no_glyphs(path):
    with edit_ufo(path):
        pass
    assert write_font(build_font(source="sans-black", family="Second"), [path]) == []
    ufo = ufoLib2.Font.open(path)
    assert ufo.info.familyName == "Second" and not ufo["uni548C"].markColor
    assert ufo.kerning["uni0041", "uni0056"] == build_font(source="sans-black").kerning["A", "V"]


def test_manual_edits_are_preserved_and_compiled(path):
    with edit_ufo(path) as ufo:
        ufo["uni6C38"].clearContours()
        draw_square(ufo["uni6C38"], 100, 100, 300)
        ufo["uni0067"].width = 777
        ufo["uni548C"].markColor = "0,1,0,1"
        ufo.renameGlyph("uni006F", "o")
        del ufo["uni7530"]
        draw_square(ufo.newGlyph("logo"), 0, 0, 200)
        ufo.newLayer("public.background").newGlyph("sketch")
        ufo.info.openTypeNameDesigner = "Ada"
        ufo.kerning["uni0041", "uni0056"] = -7
        ufo.features.text += "feature liga { sub uni0056 uni0056 by logo; } liga;"
    output_path = path.with_suffix(".otf")
    for _ in range(2):
        preserved_names = write_font(
            build_font(CHARS + "南", "sans-black", family="Second"), [output_path, path]
        )
        assert preserved_names == ["uni0067", "uni006F", "uni548C", "uni6C38", "uni7530"]
    font = TTFont(output_path)
    assert (
        read_glyph_path(output_path, "永").bounds == (100, 100, 400, 400)
        and font["hmtx"]["uni0067"][0] == 777
    )
    assert ord("田") not in font.getBestCmap() and font.getBestCmap()[ord("o")] == "o"
    for glyph in load_glyphs("回南", "sans-black"):
        assert compute_iou(read_glyph_path(output_path, glyph.char), glyph.outline) > 0.98
    assert [font["name"].getDebugName(name_id) for name_id in (1, 9)] == ["Second", "Ada"]
    assert shape_text(output_path, "AV")[0][1].x_advance == font["hmtx"]["uni0041"][0] - 7
    assert [name for name, _ in shape_text(output_path, "VV")] == ["logo"]
    assert "sketch" in ufoLib2.Font.open(path).layers["public.background"]


def test_writing_a_subset_keeps_the_other_glyphs(path):
    write_font(replace(build_font("永"), code_pages=frozenset({17})), [path])
    ufo = ufoLib2.Font.open(path)
    assert "uni56DE" in ufo and ufo.kerning and ufo.info.openTypeOS2CodePageRanges == [17, 18]


def test_update_replaces_only_the_named_characters(path):
    with edit_ufo(path) as ufo:
        ufo.renameGlyph("uni6C38", "yong")
        ufo["yong"].appendAnchor({"name": "top", "x": 1, "y": 2})
    before, new_glyphs = read_files(path / "glyphs"), load_glyphs("永南。", "sans-black")
    update_ufo(path, new_glyphs, ["Copyright Other"])
    changed = {
        file.name for file, data in read_files(path / "glyphs").items() if before.get(file) != data
    }
    assert changed == {
        "contents.plist",
        "yong.glif",
        "uni5357.glif",
        "uni3002.glif",
        "uni3002.vert.glif",
    }
    ufo = ufoLib2.Font.open(path)
    assert ufo["yong"].anchors and ufo.info.copyright == "Copyright Other"
    write_font(build_font(), [path, output_path := path.with_suffix(".ttf")])
    assert all(
        compute_iou(read_glyph_path(output_path, glyph.char), glyph.outline) > 0.97
        for glyph in new_glyphs
    )


def test_build_handles_overlaps_components_quadratics_and_group_kerning(path):
    with edit_ufo(path) as ufo:
        del ufo["uni3002.vert"], ufo[".notdef"]
        ufo["uni7530"].clearContours()
        draw_square(ufo["uni7530"], 0, 0, 200, clockwise=True)
        draw_square(ufo["uni7530"], 100, 100, 200, clockwise=True)
        ufo.newGlyph("mirrored").getPen().addComponent("uni56DE", (-1, 0, 0, 1, 1000, 0))
        pen = ufo.newGlyph("round").getPen()
        pen.qCurveTo((0, 0), (600, 0), (600, 600), (0, 600), None)
        pen.closePath()
        ufo.groups["public.kern1.g"] = ["uni0067", "uni006F"]
        ufo.kerning.clear()
        ufo.kerning["public.kern1.g", "uni0041"] = -33
    output_path = build_ttf(path)
    merged, mirrored = read_glyph_path(output_path, "田"), read_glyph_path(output_path, "mirrored")
    assert merged.area == 70_000 and merged.clockwise and len(list(merged.contours)) == 1
    assert mirrored.clockwise and mirrored.area == pytest.approx(
        read_glyph_path(output_path, "回").area, rel=0.01
    )
    assert read_glyph_path(output_path, "round").area == pytest.approx(300_000, rel=0.001)
    assert shape_text(output_path, "oA")[0][1].x_advance == load_glyphs("o")[0].advance - 33
    assert TTFont(output_path)["vmtx"]["round"] == (1000, 280)


@pytest.mark.parametrize(
    ("corrupt_ufo", "cause"),
    [
        (lambda ufo: ufo["uni6C38"].getPen().addComponent("absent", (1, 0, 0, 1, 0, 0)), "absent"),
        (
            lambda ufo: ufo["uni6C38"].getPen().addComponent("uni6C38", (1, 0, 0, 1, 0, 0)),
            "components",
        ),
        (
            lambda ufo: setattr(ufo.features, "text", "feature liga { sub a by b; } liga;"),
            "compile",
        ),
        (lambda ufo: ufo["uni6C38"].unicodes.append(0x41), "compile"),
        (lambda ufo: ufo["uni6C38"].move((40_000, 0)), "uni6C38"),
    ],
)
def test_invalid_ufo_raises_a_one_line_error(path, corrupt_ufo, cause):
    with edit_ufo(path) as ufo:
        corrupt_ufo(ufo)
    with pytest.raises(InputError, match=cause) as error_info:
        build_ttf(path)
    assert "\n" not in str(error_info.value)


@pytest.mark.parametrize("file", ["glyphs/uni56D_E_.glif", "fontinfo.plist", "lib.plist"])
def test_truncated_file_is_rejected_and_left_unchanged(path, file):
    (path / file).write_bytes((path / file).read_bytes()[:200])
    before = read_files(path)
    for operation in build_ttf, lambda path: write_font(build_font(), [path]):
        with pytest.raises(InputError, match="Cannot read"):
            operation(path)
    assert read_files(path) == before


def test_third_party_ufo_builds_but_is_rejected_as_output(tmp_path):
    ufo = ufoLib2.Font()
    draw_square(ufo.newGlyph("a"), 0, 0, 100)
    ufo["a"].unicode, ufo.info.familyName = 0x61, "别人的"
    ufo.save(path := tmp_path / "third_party.ufo")
    with pytest.raises(InputError, match="not created by fontgen"):
        validate_font_outputs([path])
    assert read_glyph_path(build_ttf(path), "a").area == 10_000


@pytest.mark.parametrize("suffix", [".ufo", ".ttf"])
def test_full_disk_leaves_the_previous_output_intact(path, suffix):
    build_ttf(path)
    font, before = build_font(source="sans-black"), read_files(path.parent)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(FontgenError, match="Free some space"):
            write_font(font, [path.with_suffix(suffix)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_files(path.parent) == before


KILL_AT_RENAME_SCRIPT = """
import itertools, os, signal, sys
from pathlib import Path
from fontgen.assembly.write import write_font
from fontgen.font import Font, FontInfo
renames = itertools.count(1)
def kill_at_rename(event, _):
    if event == "os.rename" and next(renames) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.dont_write_bytecode = True
sys.addaudithook(kill_at_rename)
write_font(Font(FontInfo(), []), [Path(sys.argv[1])])
"""


@pytest.mark.parametrize("rename_number", [1, 2, 3])
def test_sigkill_at_any_rename_loses_no_data(path, rename_number):
    with edit_ufo(path) as ufo:
        ufo["uni6C38"].width = 777
    process = subprocess.run(
        [sys.executable, "-c", KILL_AT_RENAME_SCRIPT, path, str(rename_number)]
    )
    assert process.returncode == -signal.SIGKILL
    assert write_font(build_font(), [path]) == ["uni6C38"]
    assert ufoLib2.Font.open(path)["uni6C38"].width == 777
    assert [file.name for file in path.parent.glob("[!.]*")] == ["a.ufo"]
