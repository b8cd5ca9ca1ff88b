"""Conversion of cubic outlines to TrueType contours."""

import numpy as np
import pytest
from fontTools.pens.areaPen import AreaPen
from fontTools.ttLib.tables._g_l_y_f import Glyph, GlyphCoordinates
from scipy.spatial import KDTree

from fontgen.outlines.outline import Outline, OutlinePen
from fontgen.outlines.quadratic import to_quadratic
from fontgen.sources.face import Face
from fontgen_weights import SOURCES_DIRECTORY
from test_trace_properties import flatten_contours


def round_trip_glyf(outline: Outline) -> Outline:
    """Convert `outline` to a glyf glyph, and return it as fontTools reads it."""
    points, on_curve, ends = to_quadratic(outline)
    glyph, pen = Glyph(), OutlinePen()
    glyph.coordinates = GlyphCoordinates(points.tolist())
    glyph.flags = bytearray(on_curve.tolist())
    glyph.endPtsOfContours, glyph.numberOfContours = (ends - 1).tolist(), len(ends)
    glyph.draw(pen, None)
    return pen.to_outline()


def sample_outline(outline: Outline) -> np.ndarray:
    """Return points 0.25 font units apart along `outline`, with shape (N, 2)."""
    parts = []
    for polygon in flatten_contours(outline, 128):
        polygon = np.append(polygon, polygon[0])
        arc_lengths = np.append(0, abs(np.diff(polygon)).cumsum())
        parts.append(np.interp(np.arange(0, arc_lengths[-1] + 0.25, 0.25), arc_lengths, polygon))
    return np.concatenate(parts).view(float).reshape(-1, 2)


def compute_hausdorff_distance(a: Outline, b: Outline) -> float:
    samples_a, samples_b = sample_outline(a), sample_outline(b)
    return max(
        KDTree(samples_a).query(samples_b)[0].max(), KDTree(samples_b).query(samples_a)[0].max()
    )


def create_cubic_outline(*points) -> Outline:
    return Outline(np.array(points, float), np.array([True, False, False, True]), np.array([4]))


def test_square_is_reversed_and_keeps_its_start_point():
    square = np.array([(0, 0), (10.2, 0), (10.2, 9.7), (0, 9.7)])
    points, on_curve, ends = to_quadratic(Outline(square, np.ones(4, bool), np.array([4])))
    assert points.tolist() == [[0, 0], [0, 10], [10, 10], [10, 0]]
    assert on_curve.all() and ends.tolist() == [4]


def test_quadratics_round_trip_without_implied_points():
    pen = OutlinePen()
    pen.moveTo((0, 0))
    pen.qCurveTo((301, 0), (400, 203), (100, 400), (0, 300))
    pen.closePath()
    points, on_curve, _ = to_quadratic(pen.to_outline())
    assert points.tolist() == [[0, 0], [0, 300], [100, 400], [400, 203], [301, 0]]
    assert on_curve.tolist() == [True, True, False, False, False]


@pytest.mark.parametrize(
    "outline",
    [
        create_cubic_outline((0, 0), (0, 0), (300, 200), (300, 200)),
        create_cubic_outline((0, 0), (0, 0), (300, 0), (300, 200)),
        create_cubic_outline((0, 0), (200, 0), (100, 300), (300, 300)),
        create_cubic_outline((0, 0), (0, 400), (300, 400), (300, 0)),
        create_cubic_outline((0, 0), (900, 600), (-600, 600), (300, 0)),
        create_cubic_outline((0, 0), (500, 0), (500, 0), (100, 0)),
    ],
    ids=["no handles", "one handle", "inflection", "half turn", "loop", "reversal"],
)
def test_degenerate_and_sharp_curves_stay_within_tolerance(outline):
    assert compute_hausdorff_distance(outline, round_trip_glyf(outline)) < 1.75


@pytest.mark.parametrize("name", ["serif-bold", "kai-regular"])
def test_real_glyphs_keep_their_shape_and_become_clockwise(name):
    face = Face(SOURCES_DIRECTORY / f"{name}.woff")
    for char in "永感あg":
        outline, area_pen = face.get_outline(char), AreaPen()
        converted = round_trip_glyf(outline)
        # One unit of tolerance, and up to 0.71 from rounding.
        assert compute_hausdorff_distance(outline, converted) < 1.75
        converted.draw(area_pen)
        assert area_pen.value < 0


def test_slight_inflection_has_no_control_point_beyond_its_end():
    points, _, _ = to_quadratic(create_cubic_outline((0, 0), (0.23, 2.1), (1, 5), (1, 8)))
    assert points[:, 1].max() == 8
