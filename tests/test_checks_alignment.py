"""The `off-axis` and `overhang` findings."""

import pytest

import damaged_glyphs as damaged
from drawn_outlines import format_box, parse_outline
from fontgen.assembly.write import write_font
from fontgen.charsets import get_charset
from fontgen.checks.alignment import (
    flag_font_misalignments,
    flag_misalignments,
    learn_alignment_norms,
)
from fontgen.checks.font import check_font
from fontgen.font import Font, FontInfo
from fontgen.glyph import Glyph

CHARS = get_charset("gb2312-1")[::12].replace("一", "")
TAPERED_BAR = parse_outline("M100 300 H900 V378 L100 366 Z")
TAPERED_STEM = parse_outline("M400 0 H470 V800 H390 Z")
TILTED_BAR = parse_outline("M100 300 L900 330 V400 L100 370 Z")
WIDE_BAR = parse_outline(format_box(-5, 300, 1030, 370))


@pytest.fixture(scope="module")
def sans_glyphs():
    return damaged.copy_glyphs(damaged.load_bundled_face("sans-regular"), CHARS[:40])


def get_finding_kinds(glyph, key_outlines):
    norms = learn_alignment_norms(key_outlines, [1000] * len(key_outlines))
    return [finding.kind for finding in flag_misalignments(glyph, norms).findings]


@pytest.mark.parametrize(
    ("char", "outline", "expected_kinds"),
    [
        ("一", TAPERED_BAR, ["off-axis"]),
        ("丨", TAPERED_STEM, ["off-axis"]),
        ("一", TILTED_BAR, []),
        ("一", WIDE_BAR, ["overhang"]),
        ("f", WIDE_BAR, []),
        ("\N{EM DASH}", WIDE_BAR, []),
    ],
)
def test_findings_in_a_geometric_style(sans_glyphs, char, outline, expected_kinds):
    key_outlines = [glyph.outline for glyph in sans_glyphs]
    assert get_finding_kinds(Glyph(char, outline, 1000), key_outlines) == expected_kinds


@pytest.mark.parametrize("outline", [TAPERED_BAR, WIDE_BAR])
def test_trait_of_the_key_glyphs_is_not_a_finding(outline):
    assert get_finding_kinds(Glyph("一", outline, 1000), [outline] * 4) == []


@pytest.mark.parametrize("face_name", ["sans-black", "kai-regular"])
def test_real_face_has_under_one_percent_of_findings(face_name):
    glyphs = flag_font_misalignments(
        damaged.copy_glyphs(damaged.load_bundled_face(face_name), CHARS[:150])
    )
    assert sum(bool(glyph.findings) for glyph in glyphs) <= 1


def test_check_reports_both_kinds(sans_glyphs, tmp_path):
    glyphs = [*sans_glyphs, Glyph("丨", TAPERED_STEM, 1000), Glyph("一", WIDE_BAR, 1000)]
    write_font(Font(FontInfo(), glyphs), [tmp_path / "a.ttf"])
    findings = {
        (glyph.char, finding.detail)
        for glyph in check_font(tmp_path / "a.ttf").font.glyphs
        for finding in glyph.findings
        if finding.kind in ("off-axis", "overhang")
    }
    assert findings == {
        ("丨", "one side of a vertical stroke is 10 units off its axis"),
        ("一", "the glyph extends 30 units beyond its advance width"),
    }
