"""Fitting an outline style to references, and choosing the restyled source only if it helps."""

import numpy as np
import pytest

from fontgen.generation.hairlines import count_gaps
from fontgen.generation.reference_analysis import ReferenceAnalysis, render_source_sdfs
from fontgen.generation.restyled_face import RestyledFace
from fontgen.generation.source_selection import select_source
from fontgen.outlines.polygons import compute_area, flatten_outline
from fontgen.references.load import Reference
from fontgen.sources.face import Face
from fontgen.sources.font_set import SourceFontSet
from fontgen.style.outline_style import OutlineStyle
from fontgen.style.slopes import estimate_diagonal_straightness
from fontgen.style.warp import to_coverage
from fontgen_weights import SOURCES_DIRECTORY

CHARS = "永和南秋"
SANS, BOLD, KAI = (
    Face(SOURCES_DIRECTORY / f"{name}.woff")
    for name in ("sans-regular", "sans-bold", "kai-regular")
)


def select_for(target, source):
    # The em box is the middle 118 of the canvas's 128 pixels.
    images = to_coverage(render_source_sdfs(target, CHARS))[:, 0, 5:-5, 5:-5].numpy()
    references = [Reference(c, c, image, "em-box") for c, image in zip(CHARS, images, strict=True)]
    analysis = ReferenceAnalysis(references, SourceFontSet([source], is_bundled=False))
    return select_source(analysis, [source], None)


def test_straight_sweeps_and_contrast_are_recovered():
    selected = select_for(RestyledFace(BOLD, OutlineStyle(facet=0.9, contrast=0.15)), SANS)
    assert selected.style.facet > 0
    assert selected.style.contrast.real == pytest.approx(0.17, abs=0.08)
    assert estimate_diagonal_straightness(render_source_sdfs(selected, "我道家湖")) > 0.35
    assert estimate_diagonal_straightness(render_source_sdfs(SANS, "我道家湖")) < 0.2


def test_a_source_that_already_fits_is_not_restyled():
    assert select_for(BOLD, SANS) is SANS


def test_a_source_without_square_terminals_is_not_restyled():
    assert select_for(RestyledFace(BOLD, OutlineStyle(facet=0.9)), KAI) is KAI


def test_a_style_that_would_clog_a_glyph_is_not_applied_to_it():
    face = RestyledFace(BOLD, OutlineStyle(offset=0.4))
    assert np.array_equal(face.render_sdf("囊"), BOLD.render_sdf("囊"))
    assert (face.render_sdf("十") > 0).sum() > 1.3 * (BOLD.render_sdf("十") > 0).sum()


@pytest.mark.parametrize("is_chamfer", [False, True])
def test_large_outer_radius_keeps_the_corners_of_a_box_closed(is_chamfer):
    face = RestyledFace(SANS, OutlineStyle(outer_radius=5.0, is_chamfer=is_chamfer))
    plain, restyled = (render_source_sdfs(f, "田")[0, 0].numpy() for f in (SANS, face))
    assert (restyled > 0).sum() < (plain > 0).sum()
    assert count_gaps(restyled - 2, plain) == 0


@pytest.mark.parametrize("face", [SANS, BOLD])
def test_rounding_terminals_keeps_every_other_corner(face):
    style = OutlineStyle(terminal_radius=0.3)
    for char in "是找走ギ":
        polygons = flatten_outline(face.get_outline(char))
        areas = [compute_area(polygon) for polygon in style.restyle_glyph(polygons)]
        assert areas == pytest.approx(list(map(compute_area, polygons)), rel=0.04, abs=1500)


def test_facets_do_not_pinch_a_sweep():
    face = RestyledFace(SANS, OutlineStyle(facet=0.9))
    for char in "乡尺入":
        assert count_gaps(face.render_sdf(char) - 2, SANS.render_sdf(char)) == 0
