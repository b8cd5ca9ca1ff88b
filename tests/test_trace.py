"""Tracing of synthetic shapes with known outlines, and of real faces."""

import cmath
import logging
import math
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fontTools.misc.bezierTools import calcCubicBounds
from fontTools.misc.transform import Transform
from fontTools.pens.areaPen import AreaPen
from fontTools.pens.recordingPen import RecordingPen
from scipy.ndimage import gaussian_filter

from fontgen.cell import FIELD_TO_FONT, SDF_RESOLUTION, UNITS_PER_PIXEL
from fontgen.outlines.outline import Outline
from fontgen.outlines.quadratic import to_quadratic
from fontgen.outlines.trace import trace, trace_or_empty
from fontgen.sources.face import Face
from fontgen_weights import SOURCES_DIRECTORY
from test_trace_properties import compute_winding_numbers

PIXEL_CENTERS = np.arange(SDF_RESOLUTION) + 0.5
GRID = PIXEL_CENTERS + 1j * PIXEL_CENTERS[:, None]
HANZI = "永和南秋感源国藏"


def create_box_sdf(center, width, height, degrees=0.0, radius=0.0):
    """Return the SDF of a rounded rectangle. Lengths are in pixels."""
    local = (GRID - center) * cmath.rect(1, math.radians(degrees))
    x, y = abs(local.real) - width / 2 + radius, abs(local.imag) - height / 2 + radius
    outside = np.hypot(x.clip(0), y.clip(0))
    return (radius - outside - np.maximum(x, y).clip(None, 0)).astype(np.float32)


def add_model_noise(field, seed):
    """Blur `field` and add smooth noise, to imitate a model's prediction."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=field.shape), 2.5)
    return (gaussian_filter(field, 0.5) + noise * 0.06 / noise.std()).astype(np.float32)


def sample_center(seed):
    """Return the center of the canvas plus a random subpixel offset."""
    return 64 + 64j + complex(*np.random.default_rng(seed).random(2))


def iterate_contours(outline: Outline) -> Iterator[list[list[complex]]]:
    """Yield each contour as a list of segments: two points for a line, four for a curve."""
    pen = RecordingPen()
    outline.draw(pen)
    for operator, arguments in pen.value:
        points = [complex(*point) for point in arguments]
        if operator == "moveTo":
            contour, start, current = [], points[0], points[0]
        elif operator == "closePath":
            yield contour if current == start else [*contour, [current, start]]
        else:
            contour.append([current, *points])
            current = points[-1]


def compute_join_angles(contour):
    """Return the change of direction at each on-curve point, in degrees."""
    return [
        abs(math.degrees(cmath.phase((outgoing[1] - outgoing[0]) / (incoming[-1] - incoming[-2]))))
        for incoming, outgoing in zip(contour, [*contour[1:], contour[0]], strict=True)
    ]


def compute_pixel_area(outline):
    pen = AreaPen()
    outline.draw(pen)
    return pen.value / UNITS_PER_PIXEL**2


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (128, 128)])
def test_background_gives_an_empty_outline(shape):
    outline = trace(np.full(shape, -1, np.float32), FIELD_TO_FONT)
    assert not outline
    assert [len(part) for part in to_quadratic(outline)] == [0, 0, 0]


@pytest.mark.parametrize("flip", [-1, 1])
def test_foreground_at_the_border_is_closed_along_the_border(flip):
    outline = trace(np.ones((20, 30), np.float32), Transform(10, 0, 0, 10 * flip, 0, 0))
    expected = {(0, 0), (300, 0), (300, 200 * flip), (0, 200 * flip)}
    assert set(map(tuple, outline.points.tolist())) == expected
    assert compute_pixel_area(outline) > 0


@pytest.mark.parametrize("seed", range(12))
def test_noisy_stem_becomes_an_axis_aligned_rectangle(seed):
    outline = trace(
        add_model_noise(create_box_sdf(sample_center(seed), 7, 80), seed), FIELD_TO_FONT
    )
    assert outline.on_curve.tolist() == [True] * 4
    xs, ys = (np.unique(values) / UNITS_PER_PIXEL for values in outline.points.T)
    assert np.diff(xs) == pytest.approx([7], abs=0.3)
    assert np.diff(ys) == pytest.approx([80], abs=0.4)


@pytest.mark.parametrize("degrees", [2, 10, 30, 45, 77])
def test_slanted_stem_has_four_lines_and_keeps_its_angle(degrees):
    field = create_box_sdf(sample_center(degrees), 70, 8, degrees, radius=0.7)
    (contour,) = iterate_contours(trace(field, FIELD_TO_FONT))
    assert [len(segment) for segment in contour] == [2] * 4
    longest_edge = max((end - start for start, end in contour), key=abs)
    assert math.degrees(cmath.phase(longest_edge)) % 180 == pytest.approx(degrees, abs=0.3)


@pytest.mark.parametrize("radius", [1.6, 2, 4])
@pytest.mark.parametrize("degrees", [0, 25, 90])
def test_round_terminals_stay_round_and_join_their_lines_smoothly(radius, degrees):
    field = create_box_sdf(sample_center(degrees), 60, 2 * radius, degrees, radius)
    (contour,) = iterate_contours(trace(field, FIELD_TO_FONT))
    assert sum(len(segment) == 2 for segment in contour) == 2
    assert max(compute_join_angles(contour)) < 0.01


def test_annulus_has_on_curve_points_only_at_extrema():
    outline = trace((5 - abs(abs(GRID - sample_center(0)) - 30)).astype(np.float32), FIELD_TO_FONT)
    assert compute_pixel_area(outline) == pytest.approx(math.pi * (35**2 - 25**2), rel=0.01)
    for contour in iterate_contours(outline):
        handles = [segment[1] - segment[0] for segment in contour]
        assert [handle.real * handle.imag for handle in handles] == [0] * 4


@pytest.mark.parametrize("degrees", [0, 3, 20, 45, 90])
@pytest.mark.parametrize("seed", range(3))
def test_hairline_stays_one_contour_and_keeps_its_area(degrees, seed):
    outline = trace(create_box_sdf(sample_center(seed), 80, 1.2, degrees), FIELD_TO_FONT)
    assert len(outline.ends) == 1
    assert len(outline.points) <= 12
    assert compute_pixel_area(outline) == pytest.approx(80 * 1.2, rel=0.15)


def test_specks_and_pinholes_are_dropped_but_a_dot_is_preserved():
    field = np.maximum(create_box_sdf(40 + 40j, 30, 30), create_box_sdf(90 + 90j, 3, 3, radius=1.5))
    field[40, 40], field[10, 100] = -0.3, 0.3
    assert len(trace(field, FIELD_TO_FONT).ends) == 2


def test_rough_edge_is_preserved():
    noise = gaussian_filter(np.random.default_rng(0).normal(size=GRID.shape), 1.2)
    field = create_box_sdf(64 + 64j, 100, 12) + (noise * 0.6 / noise.std()).astype(np.float32)
    outline = trace(field, FIELD_TO_FONT)
    assert outline.on_curve.sum() > 40
    foreground = (
        compute_winding_numbers(
            outline.transformed(FIELD_TO_FONT.inverse()), SDF_RESOLUTION, SDF_RESOLUTION
        )
        != 0
    )
    assert (foreground == (field > 0))[abs(field) > 0.5].all()


def test_tracing_failure_is_logged_with_the_glyph_name_and_traceback(caplog):
    one_dimensional_field = np.ones(3, np.float32)
    with caplog.at_level(logging.INFO, "fontgen"):
        assert not trace_or_empty(one_dimensional_field, FIELD_TO_FONT, glyph_name="uni6C38")
    (record,) = caplog.records
    assert "uni6C38" in record.getMessage()
    assert record.exc_info[0] is ValueError
    assert "Traceback" in caplog.text


def test_tracing_failure_prints_nothing_unless_logging_is_configured():
    # A subprocess is needed because pytest installs log handlers in this process.
    code = (
        "import numpy; from fontgen.outlines.trace import trace_or_empty; "
        "assert not trace_or_empty(numpy.ones(3, 'f'), (1, 0, 0, 1, 0, 0), glyph_name='A')"
    )
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert (process.returncode, process.stdout, process.stderr) == (0, b"", b"")


def test_successful_tracing_logs_nothing(caplog):
    with caplog.at_level(logging.INFO, "fontgen"):
        assert trace_or_empty(create_box_sdf(64 + 64j, 30, 30), FIELD_TO_FONT, glyph_name="A")
    assert not caplog.records


@pytest.mark.parametrize("error_type", [MemoryError, OSError])
def test_system_failures_propagate(monkeypatch, error_type):
    def raise_error(*arguments):
        raise error_type

    monkeypatch.setattr("fontgen.outlines.trace.trace", raise_error)
    with pytest.raises(error_type):
        trace_or_empty(np.ones((3, 3), np.float32), FIELD_TO_FONT)


@pytest.fixture(scope="module", params=["sans-light", "serif-light", "serif-bold", "kai-regular"])
def face(request):
    return Face(SOURCES_DIRECTORY / f"{request.param}.woff")


def compute_iou(face, char, outline):
    to_pixels = FIELD_TO_FONT.scale(SDF_RESOLUTION / 1024).inverse()
    expected = face.rasterize(char, to_pixels, 1024) > 127
    actual = compute_winding_numbers(outline.transformed(to_pixels), 1024, 1024) != 0
    return (expected & actual).sum() / (expected | actual).sum()


def test_real_glyphs_are_traced_accurately_with_few_points(face):
    outlines = [trace(face.render_sdf(char), FIELD_TO_FONT) for char in HANZI]
    assert np.mean([compute_iou(face, *pair) for pair in zip(HANZI, outlines, strict=True)]) >= 0.97
    original_point_count = sum(len(to_quadratic(face.get_outline(char))[0]) for char in HANZI)
    assert sum(len(to_quadratic(outline)[0]) for outline in outlines) <= 1.5 * original_point_count


@pytest.mark.parametrize(("size", "min_iou"), [(64, 0.9), (128, 0.96), (300, 0.98), (1024, 0.98)])
def test_point_count_is_bounded_at_any_image_size(face, size, min_iou):
    transform = FIELD_TO_FONT.scale(SDF_RESOLUTION / size)
    image = face.rasterize("和", transform.inverse(), size)
    outline = trace((image / 255 - 0.5).astype(np.float32), transform)
    assert compute_iou(face, "和", outline) >= min_iou
    assert len(to_quadratic(outline)[0]) <= 1.5 * len(to_quadratic(face.get_outline("和"))[0])


@pytest.mark.parametrize("size", [128, 256, 1024])
def test_aliasing_of_a_one_bit_image_is_not_traced(face, size):
    transform = FIELD_TO_FONT.scale(SDF_RESOLUTION / size)
    image = face.rasterize("秋", transform.inverse(), size) > 127
    outline = trace((image - 0.5).astype(np.float32), transform)
    assert compute_iou(face, "秋", outline) >= 0.9
    assert len(to_quadratic(outline)[0]) <= 2 * len(to_quadratic(face.get_outline("秋"))[0])


def test_curves_stay_within_the_bounds_of_their_endpoints(face):
    for seed, char in enumerate(HANZI):
        for contour in iterate_contours(
            trace(add_model_noise(face.render_sdf(char), seed), FIELD_TO_FONT)
        ):
            for curve in (segment for segment in contour if len(segment) == 4):
                points = [(point.real, point.imag) for point in curve]
                endpoint_bounds = [*np.min(points[::3], axis=0), *np.max(points[::3], axis=0)]
                assert calcCubicBounds(*points) == pytest.approx(endpoint_bounds, abs=1)


def test_concurrent_tracing_matches_sequential_tracing(face):
    fields = [face.render_sdf(char) for char in HANZI] * 4
    with ThreadPoolExecutor(4) as pool:
        concurrent_outlines = list(pool.map(lambda field: trace(field, FIELD_TO_FONT), fields))
    for field, outline in zip(fields, concurrent_outlines, strict=True):
        assert np.array_equal(trace(field, FIELD_TO_FONT).points, outline.points)
