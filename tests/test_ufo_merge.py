"""A UFO is the user's data: a run keeps whatever it does not name, and waits for other runs."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import ufoLib2
from fontTools.ttLib import TTFont

import fontgen
from assembled import build_font, compute_iou, edit_ufo, load_glyphs, read_glyph_path, shape_text
from font_helpers import EXAMPLES
from fontgen.assembly.ufo_directory import ConcurrentEditError, UfoDirectory
from fontgen.assembly.ufo_read import read_ufo
from fontgen.assembly.ufo_write import read_ufo_metadata, update_ufo
from fontgen.assembly.write import write_font
from fontgen.extenders import open_extender
from fontgen.files import lock_paths
from fontgen.font import FontInfo, LineMetrics
from fontgen.licences import Notices
from reference_images import render_glyph

CHARS = "永田「AV"
MAKE_OPTIONS = {"refs": EXAMPLES / "a.png", "source": "sans-regular", "weights": "none"}


@pytest.fixture
def path(tmp_path):
    write_font(build_font(CHARS), [tmp_path / "a.ufo"])
    return tmp_path / "a.ufo"


def build_ttf(path):
    write_font(read_ufo(path), [output_path := path.with_suffix(".ttf")])
    return output_path


def get_kerning(font_path, pair):
    (name, position), _ = shape_text(font_path, pair)
    return position.x_advance - TTFont(font_path)["hmtx"][name][0]


def save_glif_width(path, width):
    glif_path = path / "glyphs/uni7530.glif"
    text = glif_path.read_text()
    glif_path.write_text(text.replace('width="', f'width="{width}', 1))


def test_concurrent_updates_and_reads_lose_no_glyph(path):
    glyphs = load_glyphs("一二三四五六七八")

    def update_and_read(glyph):
        update_ufo(path, [glyph])
        return {read_glyph.char for read_glyph in read_ufo(path).glyphs}

    with ThreadPoolExecutor(4) as pool:
        chars_by_run = list(pool.map(update_and_read, glyphs))
    assert all(glyph.char in chars for glyph, chars in zip(glyphs, chars_by_run, strict=True))
    assert update_and_read(glyphs[0]) >= set("一二三四五六七八" + CHARS)
    assert list(path.parent.iterdir()) == [path]


def test_concurrent_extensions_through_a_link_both_reach_its_target(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("fontgen.files._QUIET_WAIT_SECONDS", 0)
    target, link = tmp_path / "a.ttf", tmp_path / "link.ttf"
    write_font(build_font("永"), [target])
    target.chmod(0o640)
    link.symlink_to(target.name)
    options = {"source": "sans-regular", "weights": "none", "accept_licence": True}
    is_waiting = threading.Event()
    caplog.handler.addFilter(lambda record: "Waiting" not in record.msg or is_waiting.set())
    with ThreadPoolExecutor(1) as pool, lock_paths(target):
        run = pool.submit(fontgen.extend, link, chars="一", out=link, **options)
        assert is_waiting.wait(60)
        open_extender(target).save_extended(load_glyphs("二"), [], (), target)
    run.result()
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o640
    assert set(map(chr, TTFont(target).getBestCmap())) >= set("永一二")


@pytest.mark.parametrize("step", ["copy", "swap"])
def test_an_editors_save_during_a_write_survives(path, monkeypatch, step):
    owner, name = (shutil, "copytree") if step == "copy" else (Path, "rename")
    original, pending_widths = getattr(owner, name), [2]

    def save_and_call(*arguments, **keywords):
        if pending_widths:
            save_glif_width(path, pending_widths.pop())
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, name, save_and_call)
    assert write_font(build_font(CHARS + "南", "sans-black"), [path]) == ["uni7530"]
    ufo = ufoLib2.Font.open(path)
    assert ufo["uni7530"].width == 21000 and "uni5357" in ufo


def test_saving_over_a_newer_edit_raises(path):
    directory = UfoDirectory(path)
    directory.set_text("features.fea", "")
    save_glif_width(path, 2)
    with pytest.raises(ConcurrentEditError, match=r"uni7530\.glif"):
        directory.save(path)
    ufo = ufoLib2.Font.open(path)
    assert ufo["uni7530"].width == 21000 and ufo.features.text


def test_a_second_make_keeps_the_drawing_and_metadata_that_it_does_not_name(tmp_path):
    path, ttf_path = tmp_path / "a.ufo", tmp_path / "a.ttf"
    metadata = {"family": "Mine", "version": "2.500", "designer": "Ada", "copyright": "© Ada"}
    first = fontgen.make(**MAKE_OPTIONS, **metadata, ref_text="永", chars="一", out=path)
    drawn_glyph = ufoLib2.Font.open(path)["uni6C38"]
    second = fontgen.make(**MAKE_OPTIONS, style="Bold", chars="永一", out=[path, ttf_path])
    assert ufoLib2.Font.open(path)["uni6C38"] == drawn_glyph and second.kept == ["uni6C38"]
    assert compute_iou(second.font.glyphs[-1].outline, first.font.glyphs[-1].outline) > 0.97
    assert second.font.info == replace(first.font.info, style="Bold")
    font = TTFont(ttf_path)
    names = [font["name"].getDebugName(name_id) for name_id in (0, 1, 5, 9)]
    assert names == [first.font.info.copyright, "Mine", "Version 2.500", "Ada"]
    assert font["OS/2"].usWeightClass == 700

    (images := tmp_path / "images").mkdir()
    render_glyph("永", "sans-black").save(images / "永.png")
    assert not fontgen.build(images, out=path, family="Fontgen").kept
    ufo = ufoLib2.Font.open(path)
    assert ufo["uni6C38"] != drawn_glyph
    assert (ufo.info.familyName, ufo.info.styleName) == ("Fontgen", "Bold")


def test_every_metadata_field_is_inherited(tmp_path):
    info = FontInfo(
        **{name: f"{name} text" for name, value in vars(FontInfo()).items() if value == ""},
        family="Mine",
        style="Light",
        version="3.040",
        vendor_id="ADA",
        local_families={"ja": "見本", "zh-Hans": "样本"},
        weight_class=350,
        fs_type=0x108,
        line_metrics=LineMetrics(950, -200, 10),
    )
    font = replace(build_font("永"), info=info, notices=Notices(("© Source",), ("Terms",)))
    write_font(font, [tmp_path / "a.ufo"])
    assert read_ufo_metadata(tmp_path / "a.ufo").info == info


def test_an_option_that_an_edit_overrides_is_named(path, caplog):
    with edit_ufo(path) as ufo:
        ufo.info.familyName, ufo.info.xHeight = "Edited", 500
    write_font(build_font("x"), [path])
    assert not caplog.records
    write_font(build_font("x", family="Other"), [path])
    assert "familyName" in caplog.text and ufoLib2.Font.open(path).info.familyName == "Edited"


def test_a_subset_keeps_the_earlier_space_and_x_height(tmp_path):
    write_font(build_font("x 永"), [path := tmp_path / "a.ufo"])
    before = ufoLib2.Font.open(path, lazy=False)
    write_font(build_font("永"), [path])
    after = ufoLib2.Font.open(path)
    assert after["uni0020"].width == before["uni0020"].width != 250
    assert after.info.xHeight == before.info.xHeight != 540


def test_new_glyphs_and_metrics_are_scaled_to_the_units_per_em(path):
    with edit_ufo(path) as ufo:
        ufo.info.unitsPerEm = 2048
    write_font(build_font("南」AV"), [path])
    update_ufo(path, load_glyphs("秋"))
    assert "uni5357" not in write_font(build_font("南"), [path])
    font = TTFont(ttf_path := build_ttf(path))
    for glyph in load_glyphs("南秋」"):
        name = font.getBestCmap()[ord(glyph.char)]
        expected_outline = glyph.outline.transformed((2.048, 0, 0, 2.048, 0, 0))
        assert compute_iou(read_glyph_path(ttf_path, name), expected_outline) > 0.98
        assert font["hmtx"][name][0] == font["vmtx"][name][0] == 2048
        assert font["vmtx"][name][1] + font["glyf"][name].yMax == 1802
    assert font["hmtx"]["uni300D.vert"][0] == 2048 and font["hhea"].ascent == 1925
    assert get_kerning(ttf_path, "AV") == round(build_font("AV").kerning["A", "V"] * 2.048)
    assert "DFLT ideo -152 1708 -246 0" in ufoLib2.Font.open(path).features.text
    assert read_ufo_metadata(path).info.line_metrics == LineMetrics()


def test_an_editors_lib_keys_survive_make_and_replace(path):
    with edit_ufo(path) as ufo:
        ufo["uni7530"].note = "Check the counters."
    write_font(build_font(CHARS, "sans-black"), [path])
    update_ufo(path, load_glyphs("田", "sans-black"))
    ufo = ufoLib2.Font.open(path)
    for glyph in load_glyphs("永田", "sans-black"):
        ufo_glyph = ufo[f"uni{ord(glyph.char):04X}"]
        assert compute_iou(ufo_glyph, glyph.outline) > 0.98
        assert ufo_glyph.lib["com.example.editor"] == "saved"
    assert ufo["uni7530"].note == "Check the counters."
    assert write_font(build_font(CHARS), [path]) == ["uni7530"]


def test_a_handwritten_kern_feature_overrides_only_its_own_pairs(path):
    with edit_ufo(path) as ufo:
        ufo.features.text += "feature kern { pos uni0041 [uni0041 uni0056] -11; } kern;"
    ttf_path = build_ttf(path)
    expected = [-11, -11, build_font("AV").kerning["V", "A"]]
    assert [get_kerning(ttf_path, pair) for pair in ("AA", "AV", "VA")] == expected


def test_renamed_glyphs_keep_their_vertical_forms_and_kerning(path):
    with edit_ufo(path) as ufo:
        ufo.renameGlyph("uni300C", "bracket")
        ufo.renameGlyph("uni0041", "A")
        ufo.features.text += "# Edited\n"
    for _ in range(2):
        ttf_path = build_ttf(path)
        assert shape_text(ttf_path, "「", "ttb")[0][0] == "uni300C.vert"
        assert get_kerning(ttf_path, "AV") == build_font("AV").kerning["A", "V"]
        write_font(build_font(CHARS), [path])
        update_ufo(path, load_glyphs("「", "sans-black"))
    ufo = ufoLib2.Font.open(path)
    assert ("A", "uni0056") in ufo.kerning and "bracket.vert" not in ufo


def test_edited_features_gain_and_lose_vertical_rules_with_the_glyphs(path, caplog):
    with edit_ufo(path) as ufo:
        ufo.features.text += "feature liga { sub uni0056 uni0056 by uni0041; } liga;"
    write_font(build_font("」"), [path])
    with edit_ufo(path) as ufo:
        ufo.renameGlyph("uni300C.vert", "rotated")
    ttf_path = build_ttf(path)
    assert [name for name, _ in shape_text(ttf_path, "「」", "ttb")] == ["uni300C", "uni300D.vert"]
    assert shape_text(ttf_path, "VV")[0][0] == "uni0041"
    assert "uni300C" in caplog.text and "lost its vert form" in caplog.text


def test_a_version_1_record_is_migrated(tmp_path):
    fixture_path = Path(__file__).with_name("golden") / "data/Golden.ufo"
    path = Path(shutil.copytree(fixture_path, tmp_path / "a.ufo"))
    old_info, metadata = ufoLib2.Font.open(path).info, read_ufo_metadata(path)
    assert (metadata.info.family, metadata.info.weight_class) == ("Golden", 650)
    font = replace(build_font("春雨"), info=replace(metadata.info, copyright="© New"))
    assert write_font(font, [path]) == ["uni6625"]
    ufo = ufoLib2.Font.open(path)
    assert ufo.lib["org.fontgen.record"]["version"] == 2
    assert ufo.info.copyright == f"© New\n{old_info.copyright}"
    ufo.info.copyright = old_info.copyright
    assert ufo.info == old_info


def test_binaries_do_not_depend_on_the_other_outputs(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    font = build_font(CHARS)
    font = replace(font, glyphs=[g.transformed((0.97, 0, 0.1, 1, 0.3, 0.5)) for g in font.glyphs])
    suffixes = (".ttf", ".otf", ".woff2")
    write_font(font, [tmp_path / f"a{suffix}" for suffix in suffixes])
    write_font(font, [tmp_path / f"b{suffix}" for suffix in (*suffixes, ".ufo")])
    for suffix in suffixes:
        assert (tmp_path / f"a{suffix}").read_bytes() == (tmp_path / f"b{suffix}").read_bytes()
    flags = [TTFont(tmp_path / name)["head"].flags for name in ("a.ttf", "a.woff2")]
    assert flags[1] - flags[0] == 1 << 11


def test_build_reports_its_progress_over_images(tmp_path):
    for char in "一二":
        render_glyph(char).save(tmp_path / f"{char}.png")
    calls = []
    fontgen.build(tmp_path, out=tmp_path / "a.ttf", progress=lambda *counts: calls.append(counts))
    assert calls == [(0, 2), (1, 2), (2, 2)]
