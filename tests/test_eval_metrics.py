"""The response of each metric to specific distortions."""

import numpy as np
import pytest
import torch
from skimage.metrics import mean_squared_error, structural_similarity

from fontgen.cell import SDF_MAX_DISTANCE, SDF_RESOLUTION
from fontgen.sources.face import Face
from fontgen.style.warp import blur_maps, embolden_sdf, get_pixel_grid, sample_sdf, to_coverage
from fontgen_train.evaluation.edges import compute_edge_distance
from fontgen_train.evaluation.metrics import compute_metrics, compute_shape_error
from fontgen_weights import SOURCES_DIRECTORY


def render_sdfs(text, name="sans-regular"):
    face = Face(SOURCES_DIRECTORY / f"{name}.woff")
    return torch.from_numpy(np.stack([face.render_sdf(char) for char in text]))[:, None]


@pytest.fixture(scope="module")
def target():
    return render_sdfs("永和南秋国田")


def apply_flow(sdfs, flow):
    return sample_sdf(
        sdfs, get_pixel_grid(SDF_RESOLUTION, sdfs.device).expand(len(sdfs), -1, -1, -1) + flow
    )


def blur_edges(sdfs, amount):
    return blur_maps(to_coverage(sdfs), 1.2 * amount) - 0.5


def add_edge_noise(sdfs, amount):
    noise = torch.randn(
        len(sdfs), 2, SDF_RESOLUTION, SDF_RESOLUTION, generator=torch.Generator().manual_seed(0)
    )
    noise = blur_maps(noise, 2.5)
    return apply_flow(sdfs, 0.25 * amount * noise / noise.std())


def round_corners(sdfs, amount):
    """Blurring a distance field rounds its corners, and leaves its edges sharp and straight."""
    return blur_maps(sdfs, 1.1 * amount)


def test_identical_glyphs_get_the_best_scores(target):
    expected = {"l1": 0, "rmse": 0, "ssim": 1, "shape": 0, "style": 0}
    assert compute_metrics(target, target) == pytest.approx(expected, abs=1e-3)


def test_pixel_metrics_match_scikit_image(target):
    prediction = render_sdfs("永和南秋国田", "serif-bold")
    image_pairs = list(
        zip(
            1 - to_coverage(prediction)[:, 0].numpy(),
            1 - to_coverage(target)[:, 0].numpy(),
            strict=True,
        )
    )
    expected = {
        "l1": np.mean([np.abs(first - second).mean() for first, second in image_pairs]),
        "rmse": np.mean([mean_squared_error(*pair) ** 0.5 for pair in image_pairs]),
        "ssim": np.mean([structural_similarity(*pair, data_range=1) for pair in image_pairs]),
    }
    scores = compute_metrics(prediction, target)
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("distort", [blur_edges, add_edge_noise, round_corners])
def test_edge_distance_penalizes_distortions_that_ssim_prefers_to_a_shift(target, distort):
    shifted_scores, distorted_scores = (
        compute_metrics(apply_flow(target, 2.4), target),
        compute_metrics(distort(target, 1), target),
    )
    assert (
        distorted_scores["ssim"] > shifted_scores["ssim"]
        and distorted_scores["l1"] < shifted_scores["l1"]
    )
    assert (
        3 * shifted_scores["style"]
        < distorted_scores["style"]
        < compute_edge_distance(distort(target, 1.6), target)
    )


def test_edge_distance_depends_more_on_the_face_than_on_the_characters(target):
    same_face_distance = compute_edge_distance(render_sdfs("我的字体很好"), target)
    for face in ("serif-light", "sans-black", "kai-regular"):
        assert (
            compute_edge_distance(render_sdfs("永和南秋国田", face), target)
            > 1.5 * same_face_distance
        )


def test_shape_error_ignores_a_shift_but_not_weight_or_missing_strokes(target):
    erased = target.clone()
    erased[..., 56:72, :] = -SDF_MAX_DISTANCE
    assert compute_shape_error(apply_flow(target, 2.4), target) < 0.03
    assert compute_shape_error(embolden_sdf(target, 0.7), target) > 0.1
    assert compute_shape_error(erased, target) > 0.1


def test_blank_glyphs_get_the_worst_scores(target):
    scores = compute_metrics(torch.full_like(target, -SDF_MAX_DISTANCE), target)
    assert (scores["shape"], scores["style"]) == pytest.approx((1, 100))
