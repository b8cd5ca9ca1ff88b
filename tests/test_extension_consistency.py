"""An extended font's metrics, coverage tags and layout cover its new glyphs."""

import pytest
import ufoLib2
import uharfbuzz as hb
from fontTools.feaLib.builder import addOpenTypeFeaturesFromString
from fontTools.misc.transform import Transform
from fontTools.ttLib import TTFont, newTable
from fontTools.ttLib.scaleUpem import scale_upem
from fontTools.ttLib.tables._k_e_r_n import KernTable_format_0

from assembled import assert_ots_passes, build_font, load_face, load_glyphs, read_glyph_path
from fontgen.assembly.merge_base import LIB_KEY
from fontgen.assembly.ufo_read import read_ufo
from fontgen.assembly.write import write_font
from fontgen.charsets import get_charset, select
from fontgen.extenders import open_extender
from fontgen.extenders.coverage import infer_region
from fontgen.extenders.source_metrics import read_source_kerning, restore_source_size
from fontgen.font import Font, FontInfo
from fontgen.glyph import Glyph

FONT_KERNING = -77
VERT_RULE = "sub uni300C by uni300C.vert;"
KERN_RULE = f"pos uni0041 uni0056 {FONT_KERNING};"
FEATURE_FILES = {
    "none": "",
    "vert": f"feature vert {{ {VERT_RULE} }} vert;",
    "vert and vrt2": f"""
        languagesystem DFLT dflt; languagesystem kana dflt; languagesystem kana JAN;
        # feature vert {{ is below.
        feature vert {{ {VERT_RULE} }} vert;
        feature vrt2 {{ {VERT_RULE} }} vrt2;
        feature kern {{ {KERN_RULE} }} kern;""",
    "latin only": f"""
        languagesystem latn dflt;
        feature liga {{ sub uni0041 uni0041 by uni0056; }} liga;
        feature kern {{ {KERN_RULE} }} kern;""",
}


def write_base_font(path, chars="永和南秋「AVe", code_pages=(17,)):
    font = Font(FontInfo(), load_glyphs(chars), frozenset(code_pages), {("A", "V"): FONT_KERNING})
    write_font(font, [path])
    return path


def modify_font(path, modify):
    font = TTFont(path)
    modify(font)
    font.save(path)


def extend_font(path, chars):
    """Extend `path` in place with source glyphs, and return the path of a compiled font."""
    extender, glyphs = open_extender(path), load_glyphs(chars)
    kerning = read_source_kerning(glyphs, extender.chars, [load_face("serif-light")])
    code_pages = select(chars=chars, hanzi_code_page=extender.region).code_pages
    extender.save_extended(glyphs, [], code_pages, path, source_kerning=kerning)
    if path.suffix == ".ufo":
        write_font(read_ufo(path), [path := path.with_suffix(".ttf")])
    assert_ots_passes(path)
    return path


def shape_run(path, text, direction="ltr", **features):
    """Return the glyph IDs and the total horizontal advance."""
    buffer = hb.Buffer()
    buffer.add_str(text)
    buffer.guess_segment_properties()
    buffer.direction = direction
    hb.shape(hb.Font(hb.Face(path.read_bytes())), buffer, features)
    glyph_ids = [info.codepoint for info in buffer.glyph_infos]
    return glyph_ids, sum(position.x_advance for position in buffer.glyph_positions)


def measure_kerning(path, pair):
    return shape_run(path, pair)[1] - shape_run(path, pair, kern=False)[1]


def get_shaped_bounds(path, text, direction, **features):
    """Return the bounds of the last glyph of `text`."""
    glyph_id = shape_run(path, text, direction, **features)[0][-1]
    return read_glyph_path(path, TTFont(path).getGlyphName(glyph_id)).bounds


@pytest.mark.parametrize("suffix", [".ttf", ".otf", ".ufo"])
@pytest.mark.parametrize("features", [None, *FEATURE_FILES])
def test_vertical_forms_and_kerning_cover_new_glyphs(tmp_path, suffix, features):
    path = write_base_font(tmp_path / f"a{suffix}")
    if features and suffix == ".ufo":
        ufo = ufoLib2.Font.open(path, lazy=False)
        ufo.features.text = FEATURE_FILES[features]
        del ufo.lib[LIB_KEY]
        ufo.save()
    elif features:
        font = TTFont(path)
        del font["GSUB"], font["GPOS"]
        addOpenTypeFeaturesFromString(font, FEATURE_FILES[features])
        font.save(path)
    path = extend_font(path, "（ーTÁo")

    for text in ("永ー", "ー"):
        left, bottom, right, top = get_shaped_bounds(path, text, "ttb")
        assert top - bottom > 3 * (right - left)
    left, bottom, right, top = get_shaped_bounds(path, "永（", "ttb")
    assert right - left > 2 * (top - bottom)
    if "vert" in (features or "vert"):
        assert shape_run(path, "ー「", "ttb")[0][1] != shape_run(path, "「")[0][0]
    if features == "vert and vrt2":
        assert shape_run(path, "ー「（", vrt2=True)[0] == shape_run(path, "ー「（", "ttb")[0]
        assert {
            len(lookup.SubTable) for lookup in TTFont(path)["GSUB"].table.LookupList.Lookup
        } == {1}
    if features == "latin only":
        assert len(shape_run(path, "AA")[0]) == 1

    source_kerning = build_font("TAeo").kerning
    for pair in ("To", "Te", "AT"):
        assert measure_kerning(path, pair) == pytest.approx(source_kerning[tuple(pair)], abs=1)
    is_kerned = suffix == ".ufo" or features not in ("none", "vert")
    assert measure_kerning(path, "AV") == FONT_KERNING * is_kerned
    if not (suffix == ".ufo" and "kern" in FEATURE_FILES.get(features, "")):
        assert measure_kerning(path, "ÁV") == FONT_KERNING * is_kerned


def test_legacy_kern_table_stays_in_effect_at_2048_units(tmp_path):
    def convert_kerning(font):
        scale_upem(font, 2048)
        del font["GPOS"]
        subtable, font["kern"] = KernTable_format_0(), newTable("kern")
        subtable.coverage, subtable.kernTable = 1, {("uni0041", "uni0056"): -200}
        font["kern"].version, font["kern"].kernTables = 0, [subtable]

    modify_font(path := write_base_font(tmp_path / "a.ttf"), convert_kerning)
    extend_font(path, "T")
    assert measure_kerning(path, "AV") == -200
    expected = build_font("Te").kerning["T", "e"] * 2.048
    assert measure_kerning(path, "Te") == pytest.approx(expected, abs=2)


def test_fixed_pitch_font_gets_no_kerning_and_double_width_hanzi(tmp_path):
    glyphs = [Glyph(glyph.char, glyph.outline, 600) for glyph in load_glyphs("iMA")]
    write_font(Font(FontInfo(), glyphs), [path := tmp_path / "a.ttf"])
    extend_font(path, "V永")
    assert shape_run(path, "AV永")[1] == 4 * 600


def test_windows_metrics_and_vdmx_cover_new_descenders(tmp_path):
    def add_vdmx(font):
        table = font["VDMX"] = newTable("VDMX")
        table.version = table.numRecs = table.numRatios = 1
        ratio = {"bCharSet": 1, "xRatio": 0, "yStartRatio": 0, "yEndRatio": 0, "groupIndex": 0}
        table.ratRanges, table.groups = [ratio], [{100: (95, -12)}]

    modify_font(path := write_base_font(tmp_path / "a.ttf", "永和南秋"), add_vdmx)
    old_descent = TTFont(path)["OS/2"].usWinDescent
    font = TTFont(extend_font(path, "gjy"))
    assert font["OS/2"].usWinDescent == -font["head"].yMin > old_descent
    assert font["VDMX"].groups == [{100: (95, font["head"].yMin // 10)}]


@pytest.mark.parametrize("descent", [120, None])
def test_windows_metrics_of_a_ufo_cover_new_descenders(tmp_path, descent):
    ufo = ufoLib2.Font.open(path := write_base_font(tmp_path / "a.ufo", "永和南秋"), lazy=False)
    ufo.info.openTypeOS2WinDescent = descent
    del ufo.lib[LIB_KEY]
    ufo.save()
    y_min = TTFont(extend_font(path, "gjy"))["head"].yMin
    assert ufoLib2.Font.open(path).info.openTypeOS2WinDescent == pytest.approx(-y_min, abs=3)


def enlarge_glyphs(chars):
    transform = Transform(1.3, 0, 0, 1.1, -140, 20)
    return [
        Glyph(glyph.char, glyph.outline.transformed(transform), 1000)
        for glyph in load_glyphs(chars)
    ]


def test_full_width_glyphs_stay_inside_a_narrow_advance_and_rules_connect(tmp_path):
    glyphs = [Glyph(glyph.char, glyph.outline, 800) for glyph in load_glyphs("永和")]
    write_font(Font(FontInfo(), glyphs), [path := tmp_path / "a.ttf"])
    rule = Glyph("─", load_glyphs("─")[0].outline, 1000, "copied")
    open_extender(path).save_extended([*enlarge_glyphs("南（。"), rule], [], set(), path)
    for char in "南（。":
        left, _, right, _ = read_glyph_path(path, char).bounds
        assert 0 <= left < right <= shape_run(path, char)[1] == 800
    assert read_glyph_path(path, "─").bounds[::2] == pytest.approx((0, 800), abs=20)


@pytest.mark.parametrize("chars", ["永国一", "口"])
def test_size_fitted_on_letters_is_undone_for_hanzi(chars):
    *restored, letter = restore_source_size(enlarge_glyphs(chars + "a"), [load_face("serif-light")])
    for glyph, expected in zip(restored, load_glyphs(chars), strict=True):
        assert glyph.outline.points == pytest.approx(expected.outline.points, abs=8)
    assert (letter.outline.points == enlarge_glyphs("a")[0].outline.points).all()


@pytest.mark.parametrize("suffix", [".ttf", ".ufo"])
def test_region_is_kept_and_meta_gains_new_scripts(tmp_path, suffix):
    font = TTFont(extend_font(write_base_font(tmp_path / f"a{suffix}"), "山한g"))
    assert font["OS/2"].getCodePageRanges() == {0, 17, 19}
    assert font["meta"].data == {"dlng": "Jpan,Kore", "slng": "Jpan,Latn,Kore"}


def test_existing_kana_and_a_long_vowel_mark_do_not_make_a_font_japanese():
    assert select(chars="あー髙", hanzi_code_page=20, existing_chars="あ").code_pages == {20}


def test_undeclared_region_is_declared_along_with_a_foreign_one(tmp_path):
    path = write_base_font(tmp_path / "a.ttf", "们这说永", code_pages=(0,))
    assert TTFont(extend_font(path, "あ"))["OS/2"].getCodePageRanges() == {0, 17, 18}


def test_os2_version_0_gains_the_region_that_its_characters_show(tmp_path):
    def remove_declarations(font):
        font["OS/2"].version = 0
        del font["meta"]

    modify_font(path := write_base_font(tmp_path / "a.ttf", "永和あア"), remove_declarations)
    assert TTFont(extend_font(path, "山"))["OS/2"].getCodePageRanges() - {0} == {17}


@pytest.mark.parametrize(
    ("charsets", "expected"),
    [
        ("gbk", 18),
        ("gb2312", 18),
        ("jis", 17),
        ("big5,kana", 20),
        ("ksx1001,kana", 19),
        ("latin", None),
    ],
)
def test_region_is_inferred_from_characters(charsets, expected):
    assert infer_region((), (), (), "".join(map(get_charset, charsets.split(",")))) == expected
