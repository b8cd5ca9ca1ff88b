"""Shapes that glyphs reuse are components of the UFO, and compiled fonts decompose them."""

from dataclasses import replace

import numpy as np
import pytest
import ufoLib2
from fontTools.ttLib import TTFont

import fontgen
from assembled import assert_ots_passes, build_font, compute_iou, edit_ufo, read_glyph_path
from fontgen.assembly.ufo_read import read_ufo
from fontgen.assembly.ufo_write import update_ufo
from fontgen.assembly.write import write_font
from fontgen.extenders import open_extender
from fontgen.glyph import Component, Composition, Glyph
from fontgen.outlines.editing import concatenate_outlines, remove_overlaps
from fontgen.outlines.outline import Outline


def create_square(left, bottom, size):
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * float(size) + (left, bottom)
    return Outline(corners, np.ones(4, np.bool_), np.array([4]))


def create_composite(char, shape_size=200):
    """Return a square, and two uses of another square that overlap by 100 by 100 units."""
    offsets, contours = [(50, 0), (150, 100)], create_square(600, 0, 100)
    components = [Component("_part", create_square(0, 0, shape_size), xy) for xy in offsets]
    outline = concatenate_outlines([contours, *(create_square(*xy, shape_size) for xy in offsets)])
    composition = Composition(tuple(components), contours)
    return Glyph(char, remove_overlaps(outline), 1000, composition=composition)


def create_font(chars, shape_size=200):
    return replace(build_font("永"), glyphs=[create_composite(char, shape_size) for char in chars])


def get_shape_names(path):
    return ufoLib2.Font.open(path).lib["public.skipExportGlyphs"]


def build_areas(path, chars):
    write_font(read_ufo(path), [ttf_path := path.with_suffix(".ttf")])
    return [read_glyph_path(ttf_path, char).area for char in chars]


@pytest.fixture
def path(tmp_path):
    write_font(create_font("江河"), [tmp_path / "a.ufo"])
    return tmp_path / "a.ufo"


def test_a_shape_is_written_once_and_compiled_without_overlaps(path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    ufo, (name,) = ufoLib2.Font.open(path, validate=True), get_shape_names(path)
    assert not ufo[name].unicodes and len(ufo["uni6C5F"].contours) == 1
    assert [component.baseGlyph for component in ufo["uni6CB3"].components] == [name, name]
    write_font(create_font("江河"), [direct_path := path.with_name("direct.ttf")])
    assert_ots_passes(direct_path)
    font = TTFont(direct_path)
    assert name not in font.getGlyphOrder() and font["glyf"]["uni6C5F"].numberOfContours == 2
    with edit_ufo(path):
        pass
    assert build_areas(path, "江") == [80_000]
    assert path.with_suffix(".ttf").read_bytes() == direct_path.read_bytes()
    assert write_font(create_font("江河"), [path]) == []


def test_a_corrected_shape_applies_to_every_glyph_after_make_replace_and_extend(path):
    (name,) = get_shape_names(path)
    with edit_ufo(path) as ufo:
        ufo[name].clearContours()
        create_square(0, 0, 50).draw(ufo[name].getPen())
    assert write_font(create_font("江湖"), [path]) == []
    update_ufo(path, [create_composite("海")])
    open_extender(path).save_extended([create_composite("池")], [], (), path)
    assert get_shape_names(path) == [name]
    assert build_areas(path, "江河湖海池") == [15_000] * 5


def test_a_different_shape_of_the_same_name_is_added_and_an_unused_one_is_removed(path):
    write_font(create_font("江", 300), [path])
    assert len(get_shape_names(path)) == 2
    assert build_areas(path, "江河") == [150_000, 80_000]
    update_ufo(path, [create_composite("河", 300)])
    ufo, (name,) = ufoLib2.Font.open(path), get_shape_names(path)
    assert [glyph.name for glyph in ufo if glyph.name.startswith("_part")] == [name]
    assert set(ufo.glyphOrder) == set(ufo.keys())


def test_shapes_are_scaled_to_the_units_per_em(path):
    with edit_ufo(path) as ufo:
        ufo.info.unitsPerEm = 2000
    update_ufo(path, [create_composite("海", 300)])
    assert build_areas(path, "海") == [600_000]


def test_extend_writes_the_designers_shapes_as_components(tmp_path):
    path = tmp_path / "a.ufo"
    write_font(build_font("江河湖海叫吃唱听", "sans-regular"), [path])
    options = {"source": "sans-regular", "weights": "none", "accept_licence": True}
    result = fontgen.extend(path, chars="池沙吓", out=path, **options)
    ufo = ufoLib2.Font.open(path)
    base_names = {component.baseGlyph for glyph in ufo for component in glyph.components}
    assert base_names and base_names == set(get_shape_names(path))
    write_font(read_ufo(path), [ttf_path := path.with_suffix(".ttf")])
    extender = open_extender(ttf_path)
    for glyph in result.font.glyphs:
        assert compute_iou(extender.get_glyph(glyph.char).outline, glyph.outline) > 0.9
