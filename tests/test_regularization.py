"""Regularization of traced outlines, with styles learned from the bundled faces."""

from functools import cache

import numpy as np
import pytest
from fontTools.misc.transform import Offset, Transform
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import damaged_glyphs as damaged
from drawn_outlines import format_box, format_counter, parse_outline
from fontgen.cell import FIELD_TO_FONT
from fontgen.charsets import get_charset
from fontgen.outlines.crossings import find_crossings
from fontgen.outlines.editing import concatenate_outlines, select_contours
from fontgen.outlines.outline import Outline
from fontgen.outlines.segments import Segments
from fontgen.outlines.trace import trace
from fontgen.raster.rasterizer import rasterize_em_box
from fontgen.refinement.regularization.line_usage import has_long_lines
from fontgen.refinement.regularization.regularizer import Regularizer
from fontgen.refinement.stage import KeyGlyphs, OutlineStage

KEY_CHARS = get_charset("gb2312-1")[::60]
EMPTY = Outline.empty()
WOBBLY_BAR = "M100 300 C300 296 400 296 500 298 C600 300 700 303 900 301 L902 372 L100 366 Z"
TILTED_BAR = "M100 300 L900 336 L900 406 L100 370 Z"
BOWED_STEM = "M300 100 H370 C383 250 383 550 370 700 H300 C313 550 313 250 300 100 Z"

load_face = cache(damaged.load_bundled_face)


@cache
def get_key_outlines(face_name):
    return [load_face(face_name).get_outline(char) for char in KEY_CHARS]


@cache
def get_regularizer(face_name):
    return Regularizer(get_key_outlines(face_name), are_traced=False)


def regularize_outline(outline, face_name="sans-regular", reused=EMPTY, advance=1000):
    return get_regularizer(face_name).regularize(outline, reused, advance)


def get_bounds(outline, contour=0):
    points = select_contours(outline, [contour]).points
    return (*points.min(0), *points.max(0))


def get_size(outline, contour=0):
    return tuple(np.ptp(select_contours(outline, [contour]).points, axis=0))


def is_rectangle(outline, contour=0):
    segments = Segments.from_outline(select_contours(outline, [contour]))
    chords = segments.chords
    return len(chords) == 4 and segments.is_line.all() and not (chords.real * chords.imag).any()


def count_off_axis_lines(outline):
    segments = Segments.from_outline(outline)
    chords = segments.chords[segments.is_line]
    short, long = np.sort([abs(chords.real), abs(chords.imag)], axis=0)
    return np.count_nonzero((long > 150) & (short > 1.5) & (short < 0.052 * long))


def trace_with_noise(face_name, char, seed):
    noise = ndimage.zoom(np.random.default_rng(seed).normal(0, 0.25, (8, 8)), 16)
    sdf = load_face(face_name).render_sdf(char) + noise.astype(np.float32)
    return damaged.trace_glyph(char, sdf).outline


def test_wobbly_bar_becomes_a_rectangle():
    outline = regularize_outline(parse_outline(WOBBLY_BAR))
    assert is_rectangle(outline)
    assert get_bounds(outline) == pytest.approx((100, 299, 901, 369), abs=3)


def test_bar_with_two_tilted_sides_stays_tilted():
    outline = regularize_outline(parse_outline(TILTED_BAR))
    assert outline.points.tolist() == parse_outline(TILTED_BAR).points.tolist()


def test_lines_follow_the_slanted_axes_of_the_keys():
    slant = Transform(1, 0.08, 0.2, 1, -80, -40)
    keys = [outline.transformed(slant) for outline in get_key_outlines("sans-regular")]
    traced = parse_outline(WOBBLY_BAR, "M400 450 H472 L466 800 H398 Z").transformed(slant)
    outline = Regularizer(keys, are_traced=False).regularize(traced, EMPTY, 1000)
    chords = Segments.from_outline(outline.transformed(slant.inverse())).chords
    assert outline.on_curve.tolist() == [True] * 8
    assert np.minimum(abs(chords.real), abs(chords.imag)).max() < 1.3


def test_stems_take_the_width_of_the_keys():
    keys = [parse_outline(*(format_box(50, y, 950, y + 60) for y in (0, 200, 400)))] * 70
    bars = [format_box(100, y, 900, y + width) for y, width in ((0, 55), (200, 64), (500, 120))]
    outline = Regularizer(keys, are_traced=False).regularize(parse_outline(*bars), EMPTY, 1000)
    assert [get_size(outline, contour)[1] for contour in range(3)] == [60, 60, 120]


def test_small_counters_of_a_heavy_glyph_become_equal_rectangles():
    traced = parse_outline(
        format_box(100, 100, 900, 560),
        format_counter(270, 230, 420, 262),
        "M580 228 V263 H715 C738 263 738 228 715 228 Z",
        "M285 395 C262 395 262 425 285 425 H418 V397 Z",
        "M583 396 L578 412 L584 427 H731 V394 Z",
    )
    outline = regularize_outline(traced, "sans-black")
    assert all(is_rectangle(outline, contour) for contour in range(5))
    assert len({get_size(outline, contour) for contour in range(1, 5)}) == 1


def test_slot_in_a_round_stroke_stays_round():
    ring = parse_outline(
        "M350 100 H650 C740 100 800 160 800 240 C800 320 740 380 650 380 H350"
        " C260 380 200 320 200 240 C200 160 260 100 350 100 Z",
        "M370 220 C345 220 345 260 370 260 H630 C655 260 655 220 630 220 Z",
    )
    assert regularize_outline(ring, "sans-black").on_curve.tolist() == ring.on_curve.tolist()


def test_repeated_round_counters_get_one_contour():
    traced = parse_outline(
        format_box(200, 100, 800, 610),
        "M290 170 Q270 170 270 190 V300 Q270 320 290 320 H710 Q730 320 730 300 V190"
        " Q730 170 710 170 Z",
        "M300 390 Q270 390 270 420 V525 Q270 543 288 543 H715 Q730 543 730 528 V400 L720 390 Z",
    )
    outline = regularize_outline(traced)
    lower, upper = (select_contours(outline, [contour]).points for contour in (1, 2))
    assert lower - lower.min(0) == pytest.approx(upper - upper.min(0), abs=0.01)


def test_narrow_gap_is_opened_by_thinning_its_strokes():
    traced = parse_outline(format_box(100, 100, 900, 220), format_box(100, 226, 900, 346))
    outline = regularize_outline(traced, "sans-black")
    lower, upper = get_bounds(outline, 0), get_bounds(outline, 1)
    assert upper[1] - lower[3] >= 18
    assert upper[3] - lower[1] == pytest.approx(246, abs=10)


def test_full_width_glyph_overhangs_only_as_the_keys_do():
    traced = parse_outline(format_box(-30, 300, 1020, 370))
    left, _, right, _ = get_bounds(regularize_outline(traced))
    assert 0 <= left <= 31 and 969 <= right <= 1000
    assert get_bounds(regularize_outline(traced, advance=900))[::2] == (-30, 1020)
    wide_keys = [parse_outline(format_box(-40, 300, 1040, 370))]
    assert get_bounds(Regularizer(wide_keys, False).regularize(traced, EMPTY, 1000))[0] == -30


def test_edges_align_with_the_reused_contours():
    reused = parse_outline(format_box(100, 300, 450, 369))
    outline = regularize_outline(parse_outline(format_box(520, 303, 900, 371)), reused=reused)
    assert len(outline.ends) == 1
    assert get_bounds(outline)[1::2] == (300, 369)


def test_glyph_is_not_compressed_into_a_reused_contour():
    reused = parse_outline("M700 450 L900 500 L700 550 Z")
    traced = parse_outline(WOBBLY_BAR, "M905 500 L1040 400 L1040 600 Z")
    outline = regularize_outline(traced, reused=reused)
    assert is_rectangle(outline)
    assert not find_crossings(concatenate_outlines([outline, reused]))


def test_shallow_curves_of_another_script_are_preserved():
    traced = parse_outline(BOWED_STEM)
    assert is_rectangle(regularize_outline(traced))
    regularizer = Regularizer(get_key_outlines("sans-regular"), False, is_same_script=False)
    assert regularizer.regularize(traced, EMPTY, 1000).on_curve.tolist() == traced.on_curve.tolist()


def test_brush_style_stays_irregular():
    keys = [parse_outline(BOWED_STEM).transformed(Transform().rotate(a / 7)) for a in range(22)]
    keys = [key.transformed(Offset(*(500 - key.points.mean(0)))) for key in keys]
    traced = parse_outline(WOBBLY_BAR)
    outline = Regularizer(keys, are_traced=False).regularize(traced, EMPTY, 1000)
    assert outline.points == pytest.approx(traced.points)


@pytest.mark.parametrize("keys", [[], [EMPTY], [parse_outline("M0 0 L90 10 L40 70 Z")]])
def test_keys_without_a_style_change_nothing(keys):
    regularizer, traced = Regularizer(keys, are_traced=True), parse_outline(WOBBLY_BAR)
    assert regularizer.regularize(traced, EMPTY, 1000).points == pytest.approx(traced.points)
    assert not regularizer.regularize(EMPTY, traced, 1000)


def test_four_traced_keys_remove_most_off_axis_lines():
    sans = load_face("sans-regular")
    keys = [damaged.trace_glyph(char, sans.render_sdf(char)).outline for char in "永和南秋"]
    regularizer = Regularizer(keys, are_traced=True)
    traced = [trace_with_noise("sans-regular", char, ord(char)) for char in "量国目品里青晶画"]
    regularized = [regularizer.regularize(outline, EMPTY, 1000) for outline in traced]
    assert sum(map(count_off_axis_lines, traced)) >= 10
    assert sum(map(count_off_axis_lines, regularized)) <= 1


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.sampled_from(["sans-regular", "sans-black", "serif-bold"]),
    st.sampled_from(get_charset("gb2312-1")),
    st.integers(0, 2**16),
)
def test_result_is_a_valid_outline_of_the_same_shape(face_name, char, seed):
    traced = trace_with_noise(face_name, char, seed)
    outline = regularize_outline(traced, face_name)
    assert len(outline.ends) == len(traced.ends)
    assert outline.on_curve[[0, *outline.ends[:-1]]].all()
    assert not (outline.points[outline.on_curve] % 1).any()
    assert not find_crossings(outline)
    difference = abs(rasterize_em_box(outline, 100) - rasterize_em_box(traced, 100))
    assert not ndimage.binary_erosion(difference > 0.5, np.ones((3, 3))).any()


@pytest.mark.parametrize(("are_traced", "expected"), [(False, False), (True, True)])
def test_brush_key_glyphs_from_a_font_turn_line_detection_off(are_traced, expected):
    stroke = parse_outline(BOWED_STEM)
    keys = KeyGlyphs(dict.fromkeys("一二三四", stroke), are_traced=are_traced, may_be_copied=False)
    stage = OutlineStage(keys, load_face("kai-regular"), Transform(), "永あ")
    assert stage.has_lines("永") == expected
    assert stage.has_lines("あ")
    assert has_long_lines(get_key_outlines("serif-light"))


def test_shallow_curve_is_not_flattened_without_line_detection():
    rows, columns = np.mgrid[:128, :128] + 0.5
    half_width = 5 - 0.2 * ((rows - 64) / 40) ** 2
    field = np.minimum(half_width - abs(columns - 64), 40 - abs(rows - 64)).astype(np.float32)

    def count_long_lines(detects_lines):
        segments = Segments.from_outline(trace(field, FIELD_TO_FONT, detects_lines=detects_lines))
        return np.count_nonzero(segments.is_line & (abs(segments.chords) > 150))

    assert (count_long_lines(True), count_long_lines(False)) == (2, 0)
