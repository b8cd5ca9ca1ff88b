"""Outline measurements, and detection of stroke weight outliers."""

import math

import pytest
from fontTools.pens.areaPen import AreaPen
from fontTools.pens.perimeterPen import PerimeterPen

from damaged_glyphs import copy_glyphs, load_bundled_face, scale_stroke_width, trace_glyph
from fontgen.charsets import get_charset
from fontgen.checks.measure import measure_outline
from fontgen.checks.stroke_weight import flag_weight_outliers
from fontgen.glyph import Finding, Glyph

CHARS = get_charset("gb2312-1")[::12] + get_charset("kana")[::3] + get_charset("ascii") + "■。"


@pytest.mark.parametrize("name", ["sans-light", "sans-black", "kai-regular"])
def test_only_weight_outliers_are_flagged(name):
    source = load_bundled_face(name)
    outliers = [trace_glyph("永", scale_stroke_width(source.render_sdf("永"), 1.6))]
    outliers += [trace_glyph("ん", scale_stroke_width(source.render_sdf("ん"), 0.5))]
    glyphs = [*outliers, *copy_glyphs(source, CHARS)]
    heavy, light, *others = checked_glyphs = flag_weight_outliers(glyphs)
    assert [glyph.char for glyph in checked_glyphs] == [glyph.char for glyph in glyphs]
    assert "heavier" in heavy.findings[0].detail
    assert "lighter" in light.findings[0].detail
    assert sum(bool(glyph.findings) for glyph in others) < 0.01 * len(others)


def test_glyphs_with_thin_horizontal_strokes_are_not_flagged():
    glyphs = copy_glyphs(
        load_bundled_face("serif-bold"), "一二三川" + get_charset("gb2312-1")[1::20]
    )
    assert not any(glyph.findings for glyph in flag_weight_outliers(glyphs))


def test_weights_are_compared_within_each_script():
    glyphs = copy_glyphs(load_bundled_face("sans-black"), "永和南秋天地玄黄宇宙洪荒日月")
    glyphs += copy_glyphs(load_bundled_face("sans-light"), "あいうえおかきくけこさしすせそ")
    assert not any(glyph.findings for glyph in flag_weight_outliers(glyphs))


def test_existing_findings_are_preserved_and_small_samples_are_skipped():
    bold = Glyph(
        "永",
        load_bundled_face("sans-black").get_outline("永"),
        1000,
        findings=(Finding("speck", "", 2),),
    )
    glyphs = [bold, *copy_glyphs(load_bundled_face("sans-light"), "和南秋天地玄黄宇宙洪荒日月")]
    assert [f.kind for f in flag_weight_outliers(glyphs)[0].findings] == ["speck", "odd-weight"]
    assert flag_weight_outliers(glyphs[:4]) == glyphs[:4]
    assert flag_weight_outliers([]) == []


def test_measurements_match_fonttools():
    outline, area_pen, perimeter_pen = (
        load_bundled_face("kai-regular").get_outline("回"),
        AreaPen(),
        PerimeterPen(),
    )
    outline.draw(area_pen)
    outline.draw(perimeter_pen)
    areas, perimeter, _ = measure_outline(outline)
    assert math.isclose(areas.sum(), area_pen.value, rel_tol=0.01)
    assert math.isclose(perimeter, perimeter_pen.value, rel_tol=0.01)


def test_reversed_outer_contour_has_positive_area():
    serif = load_bundled_face("serif-bold")
    assert (measure_outline(serif.get_outline("こ")).areas > 0).all()
    assert (measure_outline(serif.get_outline("回")).areas < 0).sum() == 2
