"""Signed distance fields, and the canvas that they cover."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fontgen.cell import CANVAS_SIZE, SDF_MAX_DISTANCE, SDF_RESOLUTION, fit_to_canvas
from fontgen.em import EM_CENTER
from fontgen.raster.sdf import SUPERSAMPLED_RESOLUTION, compute_sdf


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(40, 88), st.floats(40, 88), st.floats(1.5, 30))
def test_sdf_of_a_disc_matches_the_analytic_distance(x, y, radius):
    def compute_disc_distances(resolution):
        centers = (np.arange(resolution) + 0.5) * SDF_RESOLUTION / resolution
        return radius - np.hypot(centers - x, centers[:, None] - y)

    distances = compute_disc_distances(SUPERSAMPLED_RESOLUTION)
    coverage = (distances * SUPERSAMPLED_RESOLUTION / SDF_RESOLUTION + 0.5).clip(0, 1)
    bitmap = (coverage * 255).round().astype(np.uint8)
    expected = compute_disc_distances(SDF_RESOLUTION).clip(-SDF_MAX_DISTANCE, SDF_MAX_DISTANCE)
    assert abs(compute_sdf(bitmap) - expected).max() < 0.1


@settings(max_examples=50, derandomize=True, deadline=None)
@given(*[st.floats(-1500, 1500)] * 2, *[st.floats(1, 3000)] * 2, st.booleans())
def test_fit_to_canvas_maps_any_bounds_inside_the_canvas(left, bottom, width, height, centered):
    corners = [(left, bottom), (left + width, bottom + height)]
    transform = fit_to_canvas((*corners[0], *corners[1]), centered)
    assert abs(np.subtract(transform.transformPoints(corners), EM_CENTER)).max() < CANVAS_SIZE / 2
    assert transform.xx == 1 or max(width, height) > 1000
