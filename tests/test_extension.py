import pytest
import ufoLib2
from fontTools.cffLib import FDArrayIndex, FDSelect, FontDict
from fontTools.misc.transform import Offset, Scale
from fontTools.ttLib import TTCollection, TTFont, newTable
from fontTools.ttLib.scaleUpem import scale_upem
from fontTools.ttLib.tables.ttProgram import Program

from assembled import (
    assert_ots_passes,
    build_font,
    compute_iou,
    load_glyphs,
    read_files,
    read_glyph_path,
    shape_text,
)
from fontgen.assembly.glyf import create_raw_table
from fontgen.assembly.ufo_read import read_ufo
from fontgen.assembly.write import write_font
from fontgen.errors import InputError
from fontgen.extenders import open_extender
from fontgen.font import Font, FontInfo
from fontgen.glyph import Glyph
from fontgen.outlines.outline import Outline

HANZI, VERTICAL_OFFSET = "永和南秋回田国", 60
NEW_CHARS = "好한x"


def write_base_font(path, **info):
    """Write a font whose hanzi are raised by `VERTICAL_OFFSET`, and whose 好 is an empty glyph."""
    font = build_font("AV。", **info)
    raised = [
        Glyph(glyph.char, glyph.outline.transformed(Offset(0, VERTICAL_OFFSET)), 1000)
        for glyph in load_glyphs(HANZI)
    ]
    glyphs = [*font.glyphs, *raised, Glyph("好", Outline.empty(), 1000)]
    write_font(Font(font.info, glyphs, font.code_pages, font.kerning), [path])
    return path


def add_hinting(font):
    scale_upem(font, 2000)
    glyph = font["glyf"]["uni6C38"]
    glyph.program = Program()
    glyph.program.fromBytecode(b"\xb0\x01\x21")
    font["maxp"].maxSizeOfInstructions = 3
    font["head"].flags |= 0b10100
    order = font.getGlyphOrder()
    font["LTSH"], font["hdmx"] = newTable("LTSH"), newTable("hdmx")
    font["LTSH"].yPels, font["hdmx"].hdmx = dict.fromkeys(order, 9), {12: dict.fromkeys(order, 7)}
    font["DSIG"] = create_raw_table("DSIG", b"\0\0\0\1\0\0\0\0")


def convert_to_cid_keyed(font):
    font.recalcBBoxes = False
    font.ensureDecompiled()
    top_dict = font["CFF "].cff.topDictIndex[0]
    for name in top_dict.charset:
        top_dict.CharStrings[name].decompile()
    top_dict.ROS, top_dict.CIDCount = ("Adobe", "Japan1", 6), 3 * len(top_dict.charset)
    top_dict.FDArray, top_dict.FDSelect = FDArrayIndex(), FDSelect(format=3)
    top_dict.FDArray.append(FontDict())
    top_dict.FDArray[0].Private, top_dict.FDSelect.gidArray = (
        top_dict.Private,
        [0] * len(top_dict.charset),
    )
    del top_dict.Private
    top_dict.rawDict.pop("Private", None)
    charstrings = top_dict.CharStrings
    cids = {
        name: f"cid{3 * index:05d}" if index else name
        for index, name in enumerate(top_dict.charset)
    }
    charstrings.charStrings = {cids[name]: index for name, index in charstrings.charStrings.items()}
    top_dict.charset = list(cids.values())


@pytest.mark.parametrize(
    ("suffix", "modify_font"),
    [(".ttf", None), (".ttf", add_hinting), (".otf", None), (".otf", convert_to_cid_keyed)],
)
def test_only_missing_characters_are_added(tmp_path, suffix, modify_font):
    path, output_path = (
        write_base_font(tmp_path / f"a{suffix}", copyright="Mine"),
        tmp_path / f"b{suffix}",
    )
    if modify_font:
        font = TTFont(path)
        modify_font(font)
        font.save(path)
    extender = open_extender(path)
    assert extender.chars == set(HANZI + "AV。 \xa0")
    extender.save_extended(
        load_glyphs(NEW_CHARS + "永", "sans-black"), ["Theirs"], {19}, output_path
    )

    assert_ots_passes(output_path)
    old, new = TTFont(path), TTFont(output_path)
    order, scale = old.getGlyphOrder(), old["head"].unitsPerEm / 1000
    assert new.getGlyphOrder()[: -len(NEW_CHARS)] == order
    for tag in "GPOS", "GSUB", "BASE":
        assert new.reader[tag] == old.reader[tag]
    for name in order:
        assert (new["hmtx"][name], new["vmtx"][name]) == (old["hmtx"][name], old["vmtx"][name])
        assert read_glyph_path(output_path, name) == read_glyph_path(path, name)
    if suffix == ".ttf":
        assert new.reader["glyf"].startswith(old.reader["glyf"])
    assert shape_text(output_path, "AV")[0][1].x_advance == shape_text(path, "AV")[0][1].x_advance
    assert new["hhea"].ascent == old["hhea"].ascent
    assert new["name"].getDebugName(0) == "Mine\nTheirs"
    assert new["OS/2"].getCodePageRanges() == {18, 19} and 56 in new["OS/2"].getUnicodeRanges()

    letter, hanzi = load_glyphs("x好", "sans-black")
    assert (
        compute_iou(read_glyph_path(output_path, "x"), letter.outline.transformed(Scale(scale)))
        > 0.98
    )
    offset_y = (
        read_glyph_path(output_path, "好").bounds[1] / scale - hanzi.outline.points[:, 1].min()
    )
    assert offset_y == pytest.approx(VERTICAL_OFFSET, abs=20)
    (_, added), (_, existing) = shape_text(output_path, "好永", "ttb")
    assert (added.y_advance, added.y_offset) == (existing.y_advance, existing.y_offset)
    assert compute_iou(open_extender(output_path).get_glyph("好").outline, hanzi.outline) > 0.9
    if modify_font is add_hinting:
        assert new["hdmx"].hdmx[12]["uni597D.1"] == 12 and new["LTSH"].yPels["uni0078"] == 1
        assert "DSIG" not in new


def test_existing_ufo_files_are_unchanged(tmp_path):
    path, output_path = write_base_font(tmp_path / "a.ufo"), tmp_path / "b.ufo"
    extender, before = open_extender(path), read_files(path)
    assert extender.chars == set(HANZI + "AV。 \xa0")
    assert extender.get_glyph("回").outline.points[:, 1].min() == pytest.approx(
        load_glyphs("回")[0].outline.points[:, 1].min(), abs=20
    )
    extender.save_extended(load_glyphs(NEW_CHARS), ["Theirs"], {19}, output_path)
    after = read_files(output_path)
    changed = {file.name for file, data in before.items() if after[file] != data}
    assert changed == {"contents.plist", "lib.plist", "fontinfo.plist", "uni597D_.glif"}
    assert read_files(path) == before
    assert ufoLib2.Font.open(output_path).glyphOrder[:-2] == ufoLib2.Font.open(path).glyphOrder
    write_font(read_ufo(output_path), [ttf_path := tmp_path / "b.ttf"])
    assert all(read_glyph_path(ttf_path, char).area > 0 for char in NEW_CHARS)
    with pytest.raises(InputError, match="manual edits"):
        extender.validate_output(output_path)


def test_new_letters_match_a_fixed_pitch(tmp_path):
    glyphs = [Glyph(glyph.char, glyph.outline, 500) for glyph in load_glyphs("iM")]
    write_font(Font(FontInfo(), glyphs), [path := tmp_path / "a.ttf"])
    open_extender(path).save_extended(load_glyphs("W永"), [], set(), path)
    assert [TTFont(path)["hmtx"][name][0] for name in ("uni0057", "uni6C38")] == [500, 1000]
    assert read_glyph_path(path, "W").bounds[2] <= 500


@pytest.mark.parametrize("suffix", [".ttf", ".ufo"])
@pytest.mark.parametrize(
    ("licence", "expected"),
    [("SIL Open Font License, Version 1.1", True), ("All rights reserved", False)],
)
def test_ofl_is_detected(tmp_path, suffix, licence, expected):
    assert (
        open_extender(write_base_font(tmp_path / f"a{suffix}", licence=licence)).declares_ofl
        is expected
    )


@pytest.mark.parametrize(
    ("tag", "cause"),
    [("gvar", "variable"), ("COLR", "color"), ("EBDT", "bitmaps"), ("morx", "AAT")],
)
def test_unsupported_tables_are_rejected_with_the_font_type(tmp_path, tag, cause):
    font = TTFont(write_base_font(path := tmp_path / "a.ttf"))
    font[tag] = create_raw_table(tag, bytes(32))
    font.save(path)
    with pytest.raises(InputError, match=cause):
        open_extender(path)


def test_collections_invalid_files_and_invalid_outputs_are_rejected(tmp_path):
    collection = TTCollection()
    collection.fonts = [TTFont(write_base_font(path := tmp_path / "a.ttf"))]
    collection.save(tmp_path / "a.ttc")
    (tmp_path / "invalid.ttf").write_text("invalid")
    for name, cause in (
        ("a.ttc", "collection"),
        ("invalid.ttf", "not a font"),
        ("no.ufo", "not a UFO"),
    ):
        with pytest.raises(InputError, match=cause):
            open_extender(tmp_path / name)
    with pytest.raises(InputError, match="keeps its format"):
        open_extender(path).validate_output(tmp_path / "b.otf")
    with pytest.raises(InputError, match="capacity for"):
        open_extender(path).validate_output(path, 65_535)
