"""Property tests: any field traces to closed, correctly oriented contours that match it."""

import numpy as np
from fontTools.misc.transform import Transform
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.ndimage import binary_erosion, gaussian_filter

from fontgen.generation.simplification import SIMPLIFICATION_FACTORS
from fontgen.outlines.outline import Outline
from fontgen.outlines.quadratic import to_quadratic
from fontgen.outlines.trace import trace

deterministic = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def flatten_contours(outline: Outline, chord_count: int = 8) -> list[np.ndarray]:
    """Return each contour as a polygon of complex vertices."""
    t = np.arange(chord_count) / chord_count
    basis = np.stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3], axis=1)
    polygons = []
    for start, end in zip([0, *outline.ends], outline.ends, strict=False):
        order = [*range(start, end), start]
        points, on_curve = outline.points[order] @ [1, 1j], outline.on_curve[order]
        segments = [
            points[index : index + 1] if on_curve[index + 1] else basis @ points[index : index + 4]
            for index in np.flatnonzero(on_curve[:-1])
        ]
        polygons.append(np.concatenate(segments))
    return polygons


def get_edges(outline: Outline) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and end points of every edge of the flattened outline."""
    polygons = flatten_contours(outline) or [np.empty(0, complex)]
    return np.concatenate(polygons), np.concatenate([np.roll(polygon, -1) for polygon in polygons])


def compute_winding_numbers(outline: Outline, height: int, width: int) -> np.ndarray:
    """Return the winding number at each pixel center. Skia would fill 1, -1 and 2 alike."""
    a, b = get_edges(outline)
    y = np.arange(height)[:, None] + 0.5
    row, edge = np.nonzero((a.imag <= y) != (b.imag <= y))
    edge_vectors = (b - a)[edge]
    x = a.real[edge] + edge_vectors.real * (row + 0.5 - a.imag[edge]) / edge_vectors.imag
    steps = np.zeros((height, width + 1), int)
    column = np.ceil(x - 0.5).clip(0, width).astype(int)
    np.add.at(steps, (row, column), np.sign(edge_vectors.imag).astype(int))
    return steps.cumsum(axis=1)[:, :-1]


def has_self_intersection(outline: Outline) -> bool:
    a, b = get_edges(outline)
    conjugate_edges = (b - a).conj()[:, None]
    straddles = (conjugate_edges * (a - a[:, None])).imag * (
        conjugate_edges * (b - a[:, None])
    ).imag < -1e-6
    return bool((straddles & straddles.T).any())


@st.composite
def generate_smooth_field(draw):
    shape = draw(array_shapes(min_dims=2, max_dims=2, min_side=4, max_side=40))
    noise = np.random.default_rng(draw(st.integers(0, 2**32))).normal(size=shape)
    field = gaussian_filter(noise, draw(st.floats(0.5, 4)))
    return (field / field.std() + draw(st.floats(-1, 1))).astype(np.float32)


arbitrary_fields = arrays(
    np.float32,
    array_shapes(min_dims=2, max_dims=2, max_side=12),
    elements=st.floats(width=32) | st.sampled_from([-0.5, 0, 0.5]),
    fill=st.nothing(),
)
transforms = st.builds(
    lambda scale, x, y: Transform(scale, 0, 0, -scale, x, y),
    st.sampled_from([1, 2.5, 4, 8.4375, 16]),
    st.floats(-100, 100),
    st.floats(-100, 1000),
)


def assert_valid_trace(field, transform, coarseness=1):
    outline = trace(field, transform, coarseness)
    assert np.isfinite(outline.points).all()
    assert (outline.points[outline.on_curve] % 1 == 0).all()
    for start, end in zip([0, *outline.ends], outline.ends, strict=False):
        point_types = "".join(
            "o" if is_on_curve else "-" for is_on_curve in outline.on_curve[start:end]
        )
        assert len(point_types) > 2 and set(point_types.replace("o--", "o")) == {"o"}
    assert len(to_quadratic(outline)[2]) == len(outline.ends)
    assert not has_self_intersection(outline)

    # The offset keeps pixel centers off the edges, where the winding number is undefined.
    to_pixels = Transform().translate(1e-4, 2e-4).transform(transform.inverse())
    winding_numbers = compute_winding_numbers(outline.transformed(to_pixels), *field.shape)
    assert set(np.unique(winding_numbers)) <= {0, 1}
    # Edges are accurate to one tolerance unit: a pixel, 4 font units, or more for a one-bit image.
    tolerance_unit = coarseness * max(4 / transform.xx, 2.5 if (abs(field) == 0.5).all() else 1)
    # Only the tip of a reconstructed corner deviates more, and never by two units.
    for unit_count, max_mismatches in (1, 2), (2, 0):
        erosion_options = {
            "structure": np.ones((3, 3)),
            "iterations": unit_count * int(np.ceil(tolerance_unit)),
        }
        false_negatives = winding_numbers[binary_erosion(field > 0, **erosion_options)] == 0
        false_positives = (
            winding_numbers[binary_erosion(~(field > 0), **erosion_options, border_value=1)] == 1
        )
        assert false_negatives.sum() + false_positives.sum() <= max_mismatches


@deterministic
@given(generate_smooth_field(), transforms)
def test_smooth_fields_give_valid_outlines(field, transform):
    assert_valid_trace(field, transform)


@deterministic
@given(generate_smooth_field(), transforms, st.sampled_from([0.3, 2, 1e9]))
def test_coverage_of_any_contrast_gives_valid_outlines(field, transform, contrast):
    assert_valid_trace((field * contrast).clip(-0.5, 0.5), transform)


@deterministic
@given(generate_smooth_field(), transforms, st.sampled_from(SIMPLIFICATION_FACTORS))
def test_every_simplification_factor_gives_valid_outlines(field, transform, coarseness):
    assert_valid_trace(field, transform, coarseness)


@deterministic
@given(arbitrary_fields, transforms)
def test_arbitrary_floats_give_valid_outlines(field, transform):
    assert_valid_trace(field, transform)
