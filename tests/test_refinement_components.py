"""Reuse of components. One bundled face supplies the key glyphs, and another is the source."""

from functools import cache

import numpy as np
import pytest
from fontTools.misc.transform import Identity, Offset
from fontTools.ttLib import TTFont
from hypothesis import given, settings
from hypothesis import strategies as st

import fontgen
from fontgen.cell import FIELD_TO_FONT
from fontgen.charsets import get_charset
from fontgen.glyph import Finding, Glyph
from fontgen.outlines.crossings import find_crossings
from fontgen.outlines.editing import concatenate_outlines
from fontgen.outlines.outline import OutlinePen
from fontgen.outlines.quadratic import to_quadratic
from fontgen.outlines.trace import trace
from fontgen.raster.rasterizer import rasterize_em_box
from fontgen.references.fonts import (
    MAX_FONT_REFERENCES,
    select_key_chars,
    select_reference_chars,
)
from fontgen.refinement.components.boundary import sample_outline
from fontgen.refinement.components.library import ComponentLibrary
from fontgen.refinement.components.parts import SIZE_STEP
from fontgen.refinement.components.resizing import resize_outline
from fontgen.refinement.stage import KeyGlyphs, OutlineStage
from fontgen.sources.face import Face
from fontgen_weights import SOURCES_DIRECTORY
from tiny_training import build_tiny_font

KEY_CHARS = "江河叶吐村杜"
NEW_CHARS = "汁叮"
OFL_TEXT = "Licensed under the SIL Open Font License, Version 1.1."


@cache
def load_face(name):
    return Face(SOURCES_DIRECTORY / f"{name}.woff")


def read_outlines(face_name, chars):
    return {char: load_face(face_name).get_outline(char) for char in chars}


def trace_source(face_name, char):
    return trace(load_face(face_name).render_sdf(char), FIELD_TO_FONT)


def substitute_components(designer, key_chars, source, chars):
    library = ComponentLibrary(read_outlines(designer, key_chars), load_face(source), Identity)
    return {char: library.substitute_components(char, trace_source(source, char)) for char in chars}


def compute_iou(first, second):
    masks = [rasterize_em_box(outline, 128) > 0.5 for outline in (first, second)]
    return np.logical_and(*masks).sum() / np.logical_or(*masks).sum()


def read_contours(path, char):
    """Return the TrueType points of each contour, relative to its lower left corner."""
    with TTFont(path) as font:
        glyph = font["glyf"][font.getBestCmap()[ord(char)]]
        contours = np.split(list(glyph.coordinates), np.add(glyph.endPtsOfContours[:-1], 1))
    return [points - points.min(0) for points in contours]


def have_same_points(first, second):
    """Allow for another start point, and for one step of growth."""
    return len(first) == len(second) and any(
        abs(np.roll(first, shift, 0) - second).max() <= SIZE_STEP for shift in range(len(first))
    )


def test_designers_structure_replaces_the_sources():
    substitution = substitute_components("kai-regular", "叶吐", "sans-regular", "叮")["叮"]
    expected, source = (
        load_face("kai-regular").get_outline("叮"),
        trace_source("sans-regular", "叮"),
    )
    radical = np.s_[:, :50]
    reused, true, fitted = (
        rasterize_em_box(outline, 128)[radical]
        for outline in (substitution.reused, expected, source)
    )
    assert abs(reused - true).sum() < 0.7 * abs(fitted - true).sum()
    assert len(substitution.components) == len(substitution.traced.ends) == 1


@pytest.mark.parametrize("face_name", ["sans-black", "serif-light", "kai-regular"])
def test_similar_component_is_not_substituted(face_name):
    for pair in ("土士", "未末", "己已", "千干", "刀力", "天夭", "日目", "吉告", "仕仁", "沫沬"):
        if all(map(load_face(face_name).has_glyph, pair)):
            for key_char, char in (pair, pair[::-1]):
                assert substitute_components(face_name, key_char, face_name, char)[char].traced, (
                    pair,
                    char,
                )


@pytest.mark.parametrize(
    ("face_name", "key_char", "char"),
    [("hangul-black", "감", "갑"), ("serif-bold", "애", "에"), ("sans-regular", "오", "요")],
)
def test_similar_jamo_is_not_substituted(face_name, key_char, char):
    assert substitute_components(face_name, key_char, face_name, char)[char].traced


def test_similar_component_is_not_substituted_inside_a_glyph():
    substitutions = substitute_components("sans-light", "尘", "sans-light", "圣壬吉志")
    assert substitutions["圣"].components
    assert not any(substitutions[char].components for char in "壬吉")


def test_key_syllables_compose_most_hangul_without_collisions():
    syllables = [char for char in get_charset("ksx1001") if "가" <= char <= "힣"]
    np.random.default_rng(0).shuffle(syllables)
    substitutions = substitute_components(
        "hangul-round", syllables[:300], "sans-bold", syllables[300:340]
    )
    expected = read_outlines("hangul-round", substitutions)
    outlines = {c: concatenate_outlines([s.reused, s.traced]) for c, s in substitutions.items()}
    assert np.mean([not substitution.traced for substitution in substitutions.values()]) > 0.6
    assert not any(map(find_crossings, outlines.values()))
    refined_iou = np.mean([compute_iou(outlines[c], expected[c]) for c in expected])
    source_iou = np.mean([compute_iou(trace_source("sans-bold", c), expected[c]) for c in expected])
    assert refined_iou > source_iou + 0.1

    outlines_by_name = {}
    for substitution in substitutions.values():
        for component in substitution.components:
            points = outlines_by_name.setdefault(component.name, component.outline.points)
            assert np.array_equal(points, component.outline.points)
        placed = [c.outline.transformed(Offset(*c.offset)) for c in substitution.components]
        assert not placed or compute_iou(concatenate_outlines(placed), substitution.reused) > 0.99
    assert len(outlines_by_name) < sum(len(s.components) for s in substitutions.values())


def test_jamo_that_touch_in_the_source_are_composed_from_separate_keys():
    substitution = substitute_components("sans-regular", "소은근", "sans-regular", "오")["오"]
    assert len(sample_outline(trace_source("sans-regular", "오")).islands) == 1
    assert not substitution.components
    substitution = substitute_components("sans-regular", "소으", "sans-regular", "오")["오"]
    assert len(substitution.components) == 2 and not substitution.traced
    assert compute_iou(substitution.reused, load_face("sans-regular").get_outline("오")) > 0.6


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(40, 110), st.integers(-100, 100), st.integers(-100, 100))
def test_resizing_keeps_stem_widths(stem, growth_x, growth_y):
    pen = OutlinePen()
    outer = [(0, 0), (500, 0), (500, 600), (0, 600)]
    inner = [(stem, stem), (stem, 600 - stem), (500 - stem, 600 - stem), (500 - stem, stem)]
    for contour in (outer, inner):
        pen.moveTo(contour[0])
        for point in contour[1:]:
            pen.lineTo(point)
        pen.closePath()
    frame = pen.to_outline()
    growth = complex(growth_x, growth_y)
    points = resize_outline(frame, sample_outline(frame).get_boundary(), growth, stem).points
    assert points[2].tolist() == [500 + growth_x, 600 + growth_y]
    assert [*points[4], *(points[2] - points[6])] == pytest.approx([stem] * 4, abs=2)


def test_resizing_keeps_truetype_control_points(tmp_path):
    build_tiny_font("kai-regular", "永", "Key").save(tmp_path / "key.ttf")
    outline = Face(tmp_path / "key.ttf").get_outline("永")
    samples = sample_outline(outline)
    resized = resize_outline(outline, samples.get_boundary(), 48 - 72j, samples.stroke_width)
    with TTFont(tmp_path / "key.ttf") as font:
        expected_flags = np.array(font["glyf"]["u06C38"].flags) & 1
    assert (~to_quadratic(resized)[1]).sum() == (expected_flags == 0).sum()


def test_findings_are_dropped_only_where_a_verified_component_went_in():
    keys = KeyGlyphs(read_outlines("sans-regular", "江河"))
    stage = OutlineStage(keys, load_face("sans-regular"), Identity, "汁")
    findings = (Finding("broken-stroke", "a stroke is broken", 2.0),)
    glyph = Glyph("汁", trace_source("sans-regular", "汁"), 1000, findings=findings)
    in_radical, in_cross = 150 + 450j, 650 + 450j
    assert not stage.refine_glyph(glyph, [in_radical]).findings
    assert stage.refine_glyph(glyph, [in_radical, in_cross]).findings == findings
    assert stage.refine_glyph(glyph).findings == findings


def test_unnamed_reference_supplies_no_components():
    keys = KeyGlyphs(unnamed=list(read_outlines("sans-regular", "江河").items()), are_traced=True)
    stage = OutlineStage(keys, load_face("sans-regular"), Identity, "汁")
    assert not stage.refine_glyph(Glyph("汁", trace_source("sans-regular", "汁"), 1000)).composition


def test_all_key_glyphs_are_selected():
    hanzi = [char for char in get_charset("gb2312") if "一" <= char <= "龥"]
    font_chars, requested_chars = set(hanzi[:2000]), "".join(hanzi[2000:])
    reference_chars = select_reference_chars(font_chars.__contains__, "", requested_chars, "Key")
    assert len(reference_chars) == MAX_FONT_REFERENCES
    assert set(select_key_chars(font_chars, "", reference_chars, requested_chars)) == font_chars
    assert select_key_chars(font_chars, "一丁", "一丁", requested_chars) == "一丁"


@pytest.fixture(scope="module")
def own_source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "source.ttf"
    build_tiny_font("sans-regular", KEY_CHARS + NEW_CHARS, "Source", licence="House terms").save(
        path
    )
    return path


def test_extend_without_weights_reuses_points_and_owes_nothing_to_the_ofl(own_source, tmp_path):
    key_path, output_path = tmp_path / "key.ttf", tmp_path / "extended.ttf"
    build_tiny_font("sans-bold", KEY_CHARS, "Key", licence="House terms").save(key_path)
    result = fontgen.extend(
        key_path, chars=NEW_CHARS, source=own_source, weights="none", out=output_path
    )
    assert result.weights is None
    # `build_tiny_font` writes counterclockwise contours, and fontgen clockwise ones.
    key_contours = [contour[::-1] for char in "江河" for contour in read_contours(key_path, char)]
    reused_contours = [
        contour
        for contour in read_contours(output_path, "汁")
        if any(have_same_points(contour, key_contour) for key_contour in key_contours)
    ]
    assert len(reused_contours) >= 2
    with TTFont(output_path) as font:
        assert "Open Font" not in font["name"].getDebugName(13)


@pytest.mark.parametrize(
    ("key_licence", "licence", "is_copied"),
    [(OFL_TEXT, "", True), (OFL_TEXT, "Proprietary", False), ("All rights reserved.", "", False)],
)
def test_reference_font_is_copied_only_with_its_licence(
    key_licence, licence, is_copied, own_source, tmp_path, caplog
):
    build_tiny_font("serif-bold", KEY_CHARS, "Key", licence=key_licence).save(tmp_path / "key.ttf")
    result = fontgen.make(
        ref_font=tmp_path / "key.ttf",
        chars=NEW_CHARS,
        source=own_source,
        weights="none",
        licence=licence,
        out=tmp_path / "new.ttf",
    )
    assert any(glyph.composition for glyph in result.font.glyphs) == is_copied
    assert (key_licence in result.font.info.licence) == is_copied
    assert len(result.sources) == 1 + is_copied
    assert ("but not its outlines" in caplog.text) != is_copied
