"""Splicing of the designer's terminals into traced outlines, and detection of odd stem ends."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from fontTools.misc.transform import Identity, Offset, Transform
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree

import damaged_glyphs as damaged
from drawn_outlines import format_box, parse_outline
from fontgen.charsets import get_charset
from fontgen.glyph import Glyph
from fontgen.outlines.crossings import find_crossings
from fontgen.outlines.editing import concatenate_outlines
from fontgen.outlines.outline import Outline
from fontgen.outlines.trace import trace
from fontgen.raster.rasterizer import rasterize_em_box
from fontgen.refinement.stage import KeyGlyphs, OutlineStage
from fontgen.refinement.terminals.library import TerminalLibrary
from fontgen.refinement.terminals.sampling import sample_outline

KEY_CHARS = get_charset("gb2312-1")[::60]
NEW_CHARS = get_charset("gb2312-1")[31::480]
EMPTY = Outline.empty()

load_face = cache(damaged.load_bundled_face)


def format_serif_bar(left, right, bottom, width=30):
    """Return a bar with a slanted left end, and a triangular serif on its right end."""
    top = bottom + width
    return (
        f"M{left + 8} {bottom} H{right} L{right - 5} {top + 8} "
        f"C{right - 25} {top + 30} {right - 45} {top + 50} {right - 70} {top + 66} "
        f"L{right - 120} {top} H{left} Z"
    )


def format_round_bar(left, right, bottom, width=70):
    middle, top = bottom + width / 2, bottom + width
    return (
        f"M{left + 35} {bottom} H{right - 35} "
        f"C{right - 15} {bottom} {right} {middle - 19} {right} {middle} "
        f"C{right} {middle + 19} {right - 15} {top} {right - 35} {top} H{left + 35} "
        f"C{left + 15} {top} {left} {middle + 19} {left} {middle} "
        f"C{left} {middle - 19} {left + 15} {bottom} {left + 35} {bottom} Z"
    )


def format_square_bar(left, right, bottom, width=70):
    return format_box(left, bottom, right, bottom + width)


def draw_bars(format_bar):
    return parse_outline(*(format_bar(100, 900, bottom) for bottom in (0, 250, 500)))


@cache
def get_bar_library(format_bar, key_count=4):
    return TerminalLibrary([draw_bars(format_bar)] * key_count, are_traced=False)


def retrace_outline(outline, resolution=128, blur=0.0):
    """Trace an image of `outline`. A `blur` in pixels rounds its details, as the model does."""
    coverage = ndimage.gaussian_filter(rasterize_em_box(outline, resolution), blur)
    scale = 1000 / resolution
    return trace(coverage - 0.5, Transform(scale, 0, 0, -scale, 0, 880))


@cache
def get_key_outlines(face_name, are_traced):
    outlines = map(load_face(face_name).get_outline, "永和南秋" if are_traced else KEY_CHARS)
    return [retrace_outline(outline, 256) if are_traced else outline for outline in outlines]


@cache
def get_face_library(face_name, are_traced):
    return TerminalLibrary(get_key_outlines(face_name, are_traced), are_traced)


def get_curve_shapes(outlines):
    """Return the control points of every curve, relative to its start."""
    segments = np.concatenate([sample_outline(outline).segments for outline in outlines])
    curves = segments[~segments["is_line"]]
    return np.column_stack([curves[p] - curves["p0"] for p in ("p1", "p2", "p3")]).view(np.float64)


def get_nodes(outline):
    return set(map(tuple, outline.points[outline.on_curve].tolist()))


def get_samples(outline):
    return sample_outline(outline).samples.view(np.float64).reshape(-1, 2)


def measure_distance(first, second):
    """Return the Hausdorff distance between two outlines, to within two font units."""
    a, b = get_samples(first), get_samples(second)
    return max(KDTree(a).query(b)[0].max(), KDTree(b).query(a)[0].max())


def assert_same_points(actual, expected):
    np.testing.assert_array_equal(actual.points, expected.points)
    np.testing.assert_array_equal(actual.on_curve, expected.on_curve)


@pytest.mark.parametrize("width", [26, 30, 36])
def test_serif_has_the_designers_points_and_the_bar_keeps_its_width(width):
    top = 300 + width
    traced = parse_outline(
        f"M200 300 H780 C805 300 803 {top} 790 {top + 14} L738 {top + 60} "
        f"C720 {top + 64} 700 {top + 15} 676 {top} H200 Z"
    )
    spliced = get_bar_library(format_serif_bar).splice(traced, EMPTY)
    xs = spliced.points[spliced.on_curve, 0]
    expected = parse_outline(format_serif_bar(xs.min(), xs.max(), 300, width))
    assert get_nodes(spliced) == get_nodes(expected)
    assert len(spliced.points) == len(expected.points)
    assert measure_distance(spliced, expected) < 2.5


def test_serifs_of_one_glyph_are_identical_with_traced_references():
    references = [retrace_outline(draw_bars(format_serif_bar), 256)] * 4
    bars = (format_serif_bar(200, 700 + 43 * i, 203 * i) for i in range(4))
    traced = retrace_outline(parse_outline(*bars), blur=0.7)

    def count_serif_shapes(outline):
        shapes = set()
        for start, end in zip([0, *outline.ends], outline.ends, strict=False):
            nodes = outline.points[start:end][outline.on_curve[start:end]]
            xs = nodes[nodes[:, 0] > 400, 0]
            shapes.add(tuple(sorted(xs - xs.max())))
        return len(shapes)

    assert count_serif_shapes(traced) > 1
    assert count_serif_shapes(TerminalLibrary(references, True).splice(traced, EMPTY)) == 1


def test_chopped_and_pointed_ends_become_round_with_smooth_joins():
    traced = parse_outline("M200 300 H775 L805 333 L775 366 H206 Z")
    spliced = get_bar_library(format_round_bar).splice(traced, EMPTY)
    assert len(get_nodes(spliced)) == 6
    assert {y for _, y in get_nodes(spliced)} == {300, 333, 366}
    assert sample_outline(spliced, max_smooth_slope=1e-6).segments["is_smooth"].all()


def test_rounded_and_slanted_ends_become_exactly_square():
    traced = parse_outline("M200 300 H785 C806 300 806 372 785 372 H207 Z")
    nodes = get_nodes(get_bar_library(format_square_bar).splice(traced, EMPTY))
    xs = {x for x, _ in nodes}
    assert len(xs) == 2
    assert nodes == {(x, y) for x in xs for y in (300, 372)}


def test_square_end_is_kept_at_a_width_that_only_a_slanted_key_end_has():
    key = parse_outline(format_square_bar(100, 900, 0, 150), "M100 500 H900 L885 570 H115 Z")
    traced = parse_outline(format_square_bar(200, 800, 300))
    assert_same_points(TerminalLibrary([key] * 4, False).splice(traced, EMPTY), traced)


def test_diagonal_end_takes_a_rotated_terminal():
    key = parse_outline(format_round_bar(100, 700, 0)).transformed(Identity.rotate(0.6))
    traced = parse_outline(format_square_bar(200, 700, 0)).transformed(Identity.rotate(0.9))
    spliced = TerminalLibrary([key] * 4, False).splice(traced, EMPTY)
    ys = spliced.transformed(Identity.rotate(-0.9)).points[spliced.on_curve, 1]
    np.testing.assert_allclose(sorted(ys), [0, 0, 35, 35, 70, 70], atol=2)


def test_splice_that_would_cross_a_reused_contour_is_dropped():
    library = get_bar_library(format_round_bar)
    traced = parse_outline(format_square_bar(200, 800, 300))
    reused = parse_outline(format_box(802, 100, 900, 600))
    assert find_crossings(concatenate_outlines([library.splice(traced, EMPTY), reused]))
    nodes = get_nodes(library.splice(traced, reused))
    assert {(800, 300), (800, 370)} <= nodes
    assert (200, 300) not in nodes


def test_splice_that_would_overhang_the_em_box_is_dropped():
    traced = parse_outline(format_square_bar(200, 999, 300))
    spliced = get_bar_library(format_round_bar).splice(traced, EMPTY)
    assert spliced.points[:, 0].min() < 200
    assert spliced.points[:, 0].max() == 999


@pytest.mark.parametrize("keys", [[], [EMPTY], [parse_outline("M5 5 Z", "M0 0 H9 Z")]])
def test_keys_without_features_change_nothing(keys):
    library, traced = TerminalLibrary(keys, False), draw_bars(format_round_bar)
    assert_same_points(library.splice(traced, EMPTY), traced)
    assert library.detect_odd_terminal(traced) is None


@pytest.mark.parametrize("are_traced", [False, True])
@pytest.mark.parametrize("face_name", ["serif-bold", "sans-black", "kai-regular"])
def test_blurred_glyphs_take_the_designers_curves_and_keep_their_shape(face_name, are_traced):
    traced = [
        retrace_outline(load_face(face_name).get_outline(char), blur=1.0) for char in NEW_CHARS
    ]
    spliced = [get_face_library(face_name, are_traced).splice(o, EMPTY) for o in traced]
    for before, after in zip(traced, spliced, strict=True):
        assert not find_crossings(after)
        assert len(after.ends) == len(before.ends)
        assert measure_distance(after, before) < 25
    key_curves = KDTree(get_curve_shapes(get_key_outlines(face_name, are_traced)))
    before, after = (
        np.mean(key_curves.query(get_curve_shapes(outlines))[0] < 1.5)
        for outlines in (traced, spliced)
    )
    assert after > before + 0.03


def test_threads_give_the_same_outlines():
    library = get_face_library("serif-bold", False)
    outlines = [
        retrace_outline(load_face("serif-bold").get_outline(char)) for char in NEW_CHARS[:4]
    ] * 4
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda outline: library.splice(outline, EMPTY), outlines))
    for outline, result in zip(outlines, results, strict=True):
        assert_same_points(result, library.splice(outline, EMPTY))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.floats(0.8, 4), st.booleans())
def test_arbitrary_shapes_stay_valid(seed, blur, are_traced):
    noise = np.random.default_rng(seed).standard_normal((48, 48), np.float32)
    traced = trace(ndimage.gaussian_filter(noise, blur), Transform(8, 0, 0, -8, 300, 600))
    spliced = get_face_library("serif-bold", are_traced).splice(traced, EMPTY)
    assert len(spliced.ends) == len(traced.ends)
    assert not find_crossings(spliced) or find_crossings(traced)
    assert measure_distance(spliced, traced) < 35
    nodes = spliced.points[spliced.on_curve]
    np.testing.assert_array_equal(nodes, nodes.round())


POINTED_BAR = parse_outline("M200 300 H750 L810 335 L750 370 H200 Z")


def test_pointed_end_is_odd_in_a_style_with_square_ends():
    library = get_bar_library(format_square_bar)
    finding = library.detect_odd_terminal(POINTED_BAR)
    assert (finding.kind, finding.severity > 1) == ("odd-terminal", True)
    assert "right end" in finding.detail
    assert library.detect_odd_terminal(parse_outline(format_square_bar(200, 800, 0, 40))) is None
    assert library.detect_odd_terminal(EMPTY) is None


def test_missing_serif_is_odd_only_with_enough_key_glyphs():
    bare = parse_outline("M208 300 H800 V330 H200 Z")
    assert get_bar_library(format_serif_bar).detect_odd_terminal(bare) is None
    library = get_bar_library(format_serif_bar, key_count=100)
    assert "right end" in library.detect_odd_terminal(bare).detail
    assert library.detect_odd_terminal(parse_outline(format_serif_bar(200, 800, 300))) is None


def test_no_end_is_odd_in_an_inconsistent_style():
    keys = [draw_bars(format_round_bar), draw_bars(format_square_bar)] * 2
    assert TerminalLibrary(keys, False).detect_odd_terminal(POINTED_BAR) is None


def test_designers_other_glyphs_have_no_odd_terminal():
    face, chars = load_face("sans-regular"), get_charset("gb2312-1")
    library = TerminalLibrary([face.get_outline(char) for char in chars[::25]], False)
    assert library.detect_odd_terminal(POINTED_BAR)
    assert not any(library.detect_odd_terminal(face.get_outline(char)) for char in chars[7::50])


def test_stage_reports_an_odd_terminal_that_no_splice_repairs():
    keys = KeyGlyphs(unnamed=[("三", draw_bars(format_square_bar))] * 4)
    stage = OutlineStage(keys, load_face("sans-regular"), Identity, "一")
    glyph = stage.refine_glyph(Glyph("一", POINTED_BAR.transformed(Offset(0, 50)), 1000))
    assert [finding.kind for finding in glyph.findings] == ["odd-terminal"]


@pytest.mark.parametrize(("char", "is_spliced"), [("一", True), ("こ", True), ("l", False)])
def test_stage_splices_only_full_width_scripts(char, is_spliced):
    keys = KeyGlyphs(unnamed=[("三", draw_bars(format_round_bar))] * 4)
    stage = OutlineStage(keys, load_face("sans-regular"), Identity, char)
    glyph = stage.refine_glyph(Glyph(char, parse_outline(format_square_bar(200, 800, 300)), 1000))
    assert glyph.outline.on_curve.all() != is_spliced
