"""Whole fonts and UFOs, compiled from fixed outlines, against dumps from release 0.2.0."""

import re

import pytest
from fontTools.pens.boundsPen import BoundsPen
from fontTools.pens.recordingPen import RecordingPen
from fontTools.ttLib import TTFont
from golden_support import (
    DATA_DIRECTORY,
    MODEL_OPTIONS,
    SOURCE_DATE_EPOCH,
    assert_matches_snapshot,
    copy_fixture,
    dump_directory,
    dump_ttx,
)

import fontgen

NEW_GLYPH_NAMES = {"山": "uni5C71", "川": "uni5DDD"}
BOUNDS_TOLERANCE = 12
EXPECTED_BOUNDS = {"山": (96, -33, 890, 778), "川": (64, -33, 851, 749)}


@pytest.fixture(autouse=True)
def pin_timestamp(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", SOURCE_DATE_EPOCH)


def record_outline(font, glyph_name):
    pen = RecordingPen()
    font.getGlyphSet()[glyph_name].draw(pen)
    return pen.value


def mask_generated_values(ttx):
    """Mask the new glyphs' outlines and side bearings, and the font-wide extrema."""
    names = "|".join(NEW_GLYPH_NAMES.values())
    ttx = re.sub(rf'(?s)<(TTGlyph|CharString) name="({names})".*?</\1>', r'<\1 name="\2"/>', ttx)
    ttx = re.sub(rf'(<mtx name="(?:{names})" \w+="\d+") [lt]sb="-?\d+"', r"\1", ttx)
    extrema = r"[xy]M(?:in|ax)|min\w+SideBearing|[xy]MaxExtent|maxPoints|maxContours|FontBBox"
    return re.sub(rf'<({extrema}) value="[^"]*"', r"<\1", ttx)


@pytest.mark.parametrize("suffix", ["ttf", "otf", "woff2"])
def test_build_from_ufo_matches_snapshot(suffix, tmp_path):
    output_path = tmp_path / f"Golden.{suffix}"
    fontgen.build(copy_fixture("Golden.ufo", tmp_path), out=output_path)
    assert_matches_snapshot(dump_ttx(output_path), f"ufo.{suffix}.ttx", tmp_path)


@pytest.mark.parametrize("suffix", ["ttf", "otf", "woff2", "ufo"])
def test_build_from_images_matches_snapshot(suffix, tmp_path):
    image_directory = tmp_path / "images"
    image_directory.mkdir()
    # A descender, an advance other than one em, two vertical forms, and a solid rectangle.
    for code_point in ("0041", "0067", "2500", "3001", "30FC", "56FD"):
        copy_fixture(f"pictures/uni{code_point}.png", image_directory)
    output_path = tmp_path / f"Traced.{suffix}"
    fontgen.build(
        folder=image_directory,
        out=output_path,
        family="Traced",
        style="Light",
        local_families={"zh-Hans": "描摹"},
    )
    if suffix == "ufo":
        assert_matches_snapshot(dump_directory(output_path), "images.ufo.txt", tmp_path)
    else:
        assert_matches_snapshot(dump_ttx(output_path), f"images.{suffix}.ttx", tmp_path)


@pytest.mark.parametrize("suffix", ["ttf", "otf"])
def test_extend_matches_snapshot(suffix, tmp_path):
    input_path = DATA_DIRECTORY / f"Golden.{suffix}"
    output_path = tmp_path / f"Extended.{suffix}"
    fontgen.extend(
        input_path,
        chars="".join(NEW_GLYPH_NAMES),
        ref_text="永和南秋",
        out=output_path,
        accept_licence=True,
        **MODEL_OPTIONS,
    )
    with TTFont(input_path) as original, TTFont(output_path) as extended:
        for glyph_name in original.getGlyphOrder():
            assert record_outline(extended, glyph_name) == record_outline(original, glyph_name)
        for char, glyph_name in NEW_GLYPH_NAMES.items():
            pen = BoundsPen(None)
            extended.getGlyphSet()[glyph_name].draw(pen)
            assert pen.bounds == pytest.approx(EXPECTED_BOUNDS[char], abs=BOUNDS_TOLERANCE)
            assert extended["hmtx"][glyph_name][1] == pytest.approx(pen.bounds[0], abs=3)
    ttx = mask_generated_values(dump_ttx(output_path))
    assert_matches_snapshot(ttx, f"extend.{suffix}.ttx", tmp_path)
