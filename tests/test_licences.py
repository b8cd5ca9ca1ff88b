"""Notices follow the glyphs, and a conflict between licences stops a run before it generates."""

from dataclasses import replace

import pytest
import ufoLib2
from fontTools.ttLib import TTFont

import fontgen
from assembled import build_font, edit_ufo, load_glyphs
from font_helpers import EXAMPLES
from fontgen.assembly.ufo_write import update_ufo
from fontgen.assembly.write import write_font
from fontgen.licence_terms import (
    find_modification_ban,
    find_ofl_incompatibility,
    find_other_licence,
    find_reserved_name,
)
from fontgen.licences import OFL, OFL_NOTICE, OFL_URL, Notices, identify_licence, requires_ofl
from fontgen.workflows.session import Session
from fontgen_weights import LICENCE_PATH

REFERENCE = EXAMPLES / "a.png"
OFL_TEXT = LICENCE_PATH.read_text("utf-8")


def save_font(path, chars="永一二田", **info):
    write_font(build_font(chars, "sans-regular", **info), [path])
    return path


def read_legal_texts(path):
    return [TTFont(path)["name"].getDebugName(name_id) or "" for name_id in (0, 13, 14)]


@pytest.fixture
def forbid_generation(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Session, "run_pipeline", lambda *_, **__: pytest.fail("It generated."))


@pytest.mark.parametrize(
    "text",
    [
        "This font is not under the OFL.",
        "NOT licensed under the terms of the SIL Open Font License",
        "It isn't covered by the OFL",
        f"{'Ask our sales department about it. ' * 4}The OFL does not apply.",
        "A non-OFL font",
    ],
)
def test_a_negated_ofl_is_not_the_ofl(text):
    assert not requires_ofl([text, identify_licence(text, OFL_URL)])
    assert find_ofl_incompatibility(text)


@pytest.mark.parametrize(
    "text",
    [
        "You may not modify this font.",
        "Licensee shall not copy, alter or distribute the software",
        "Modification and resale are strictly prohibited",
        "No derivative works",
        "CC BY-NC-ND 4.0",
        "未经许可不得修改",
        "改変を禁止します",
        "수정 및 재배포 금지",
    ],
)
def test_a_ban_on_modification_is_detected(text):
    assert find_modification_ban(text)


@pytest.mark.parametrize(
    "text", ["All Rights Reserved", "Proprietary", "For personal use only", "GPL-2.0", "版权所有"]
)
def test_restrictive_terms_are_incompatible_with_the_ofl(text):
    assert find_ofl_incompatibility(text) and not find_modification_ban(text)


@pytest.mark.parametrize(
    "text",
    [
        OFL_TEXT,
        (EXAMPLES.with_name("LICENSE")).read_text("utf-8"),
        "All rights reserved. Redistribution and use in source and binary forms are permitted.",
        "Use, copy and distribute it, with or without modification.",
        "NAVER Corporation",
        "",
    ],
    ids=lambda text: text[:20],
)
def test_open_or_unstated_terms_do_not_conflict(text):
    assert not (find_modification_ban(text) or find_ofl_incompatibility(text))


def test_a_font_under_the_ofl_cannot_take_a_more_liberal_licence():
    assert find_other_licence("MIT") and find_other_licence("Public domain")
    assert identify_licence(OFL_TEXT) == OFL and not find_other_licence(OFL_TEXT)


@pytest.mark.parametrize(
    ("declaration", "family", "expected"),
    [
        ("© Ada, with Reserved Font Name 'Source'.", "SourceHan Plus", "Source"),
        ("© Ada, with Reserved Font Name 'Source'.", "Resource", ""),
        ("with Reserved Font Name BM YEONSUNG_TTF, BM HANNA\r\n", "BM Yeonsung", "BM YEONSUNG_TTF"),
        ('"Gentium" is a Reserved Font Name', "Gentium CJK", "Gentium"),
        (OFL_TEXT, "霞鹜楷体", "霞鹜"),
        (OFL_TEXT, "Nanum Mine", "Nanum"),
        (OFL_TEXT, "Modified Font Name", ""),
    ],
    ids=lambda text: text[:20],
)
def test_reserved_font_names_are_matched_by_word(declaration, family, expected):
    assert find_reserved_name([declaration], [family]) == expected


@pytest.mark.parametrize(
    ("source_info", "options", "cause"),
    [
        ({"fs_type": 2}, {}, "fsType 2"),
        ({"copyright": "© Ada. You may not modify it."}, {}, "may not modify"),
        ({"licence": "Not under the OFL"}, {}, "Not under the OFL.*the weights"),
        ({"licence": OFL_NOTICE}, {"licence": "All rights reserved"}, "reserved.*the sources"),
        ({"copyright": "with Reserved Font Name Ada"}, {"family": "Ada Song"}, "Reserved Font"),
    ],
)
def test_make_names_a_conflict_before_generating(
    tmp_path, forbid_generation, source_info, options, cause
):
    source = save_font(tmp_path / "source.ttf", **source_info)
    with pytest.raises(fontgen.InputError, match=f"{cause}.*--accept-licence"):
        fontgen.make(refs=REFERENCE, chars="一", source=source, out="a.ufo", **options)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("info", "cause"),
    [
        ({"copyright": "© Ada, with Reserved Font Name Fontgen."}, "reserves the font name"),
        ({"fs_type": 2}, "fsType 2"),
        ({"licence": "Not under the OFL", "licence_url": OFL_URL}, "does not declare the OFL"),
    ],
)
@pytest.mark.parametrize("suffix", [".ttf", ".ufo"])
def test_extend_names_a_conflict_before_generating(
    tmp_path, forbid_generation, suffix, info, cause
):
    path = save_font(tmp_path / f"a{suffix}", **{"licence": OFL_NOTICE} | info)
    with pytest.raises(fontgen.InputError, match=f"{cause}.*--accept-licence"):
        fontgen.extend(path, chars="三", source="sans-regular", out=path)


def test_replace_checks_a_licence_that_was_set_in_an_editor(tmp_path, forbid_generation):
    with edit_ufo(path := save_font(tmp_path / "a.ufo")) as ufo:
        ufo.info.openTypeNameLicense = "Proprietary"
    with pytest.raises(fontgen.InputError, match="Proprietary"):
        fontgen.replace(path, chars="一", refs=REFERENCE, source="sans-regular")


def test_build_names_a_notice_that_was_removed_in_an_editor(tmp_path):
    path, ttf_path = tmp_path / "a.ufo", tmp_path / "a.ttf"
    write_font(replace(build_font("一"), notices=Notices(("© Bo",), (OFL_NOTICE,))), [path])
    with edit_ufo(path) as ufo:
        ufo.info.copyright = "© Me"
    with pytest.raises(fontgen.InputError, match="notice was removed"):
        fontgen.build(path, out=ttf_path)
    fontgen.build(path, out=ttf_path, accept_licence=True)
    assert read_legal_texts(ttf_path)[0] == "© Me"
    write_font(build_font("二"), [path, ttf_path])
    assert read_legal_texts(ttf_path)[0] == "© Me\n© Bo"


def test_notices_follow_the_glyphs_through_images_replace_and_extend(tmp_path):
    own_source = save_font(tmp_path / "own.ttf", copyright="© Ada", licence="Proprietary")
    other_source = save_font(tmp_path / "other.ttf", "永三", copyright="© Bo", licence="MIT")
    options = {"refs": REFERENCE, "weights": "none"}
    path, images, ttf_path = tmp_path / "a.ufo", tmp_path / "images", tmp_path / "a.ttf"

    fontgen.make(**options, source="sans-regular", chars="田", pictures=images, out=ttf_path)
    expected = read_legal_texts(ttf_path)
    assert "Adobe" in expected[0] and OFL_NOTICE in expected[1]
    fontgen.build(images, out=ttf_path)
    assert read_legal_texts(ttf_path) == expected
    with pytest.raises(fontgen.InputError, match="--accept-licence"):
        fontgen.build(images, out=ttf_path, licence="All rights reserved")

    fontgen.make(**options, source=own_source, chars="一", out=path, licence="Proprietary")
    fontgen.replace(path, **options, source=other_source, chars="三")
    with pytest.raises(fontgen.InputError, match="Proprietary"):
        fontgen.replace(path, drawings=images)
    fontgen.replace(path, drawings=images, accept_licence=True)
    fontgen.build(path, out=ttf_path)
    assert read_legal_texts(ttf_path)[:2] == [
        f"© Ada\n© Bo\n{expected[0]}",
        f"Proprietary\nMIT\n{expected[1]}",
    ]

    extended_path = save_font(tmp_path / "extended.ttf", licence=OFL_NOTICE)
    fontgen.extend(extended_path, source=other_source, weights="none", chars="三", out=ttf_path)
    assert read_legal_texts(ttf_path)[:2] == ["© Bo", f"{OFL_NOTICE}\nMIT"]


def test_a_ufo_credits_a_source_for_as_long_as_one_of_its_glyphs_remains(tmp_path):
    path = tmp_path / "a.ufo"

    def write_chars(chars, owner, source):
        font = build_font(chars, copyright=owner)
        write_font(replace(font, notices=Notices((f"© {source}",), (f"{source} terms",))), [path])
        info = ufoLib2.Font.open(path).info
        return info.copyright.splitlines(), info.openTypeNameLicense.splitlines()

    write_chars("一二", "© Me", "A")
    assert write_chars("二", "© Us", "B") == (["© Us", "© A", "© B"], ["A terms", "B terms"])
    assert write_chars("一二", "© Us", "C") == (["© Us", "© C"], ["C terms"])
    with edit_ufo(path) as ufo:
        ufo.info.copyright = "© Edited\n© C"
    update_ufo(path, load_glyphs("三"), Notices(("© D",)))
    assert write_chars("一二", "© Us", "E")[0] == ["© Edited", "© C", "© D", "© E"]
