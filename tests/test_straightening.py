"""Straightened flows keep stems and bars straight, and leave other strokes free."""

import numpy as np
import pytest
import torch
from fontTools.misc.transform import Transform

from fontgen.sources.face import Face
from fontgen.style.straightening import straighten_flow
from fontgen.style.warp import blur_maps, to_coverage, warp_sdf
from fontgen_weights import SOURCES_DIRECTORY

FACE = Face(SOURCES_DIRECTORY / "sans-regular.woff")


def render_sdf(char, slant=0.0):
    shear = Transform(1, 0, slant, 1, -380 * slant, 0)
    return torch.from_numpy(FACE.render_sdf(char, shear))[None, None]


def sample_flow(seed):
    noise = torch.randn(1, 2, 32, 32, generator=torch.Generator().manual_seed(seed))
    flow = blur_maps(noise, 12.0)
    return 2 * flow / flow.std()


def measure_stem_deviation(sdf, slant):
    """Return how far the center of the upper half of 十's stem is from a line of that slant."""
    rows = np.arange(16, 44)
    coverage = to_coverage(sdf)[0, 0, rows].numpy()
    return np.ptp(coverage @ np.arange(128) / coverage.sum(1) + slant * rows)


@pytest.mark.parametrize("slant", [0.0, 0.15])
@pytest.mark.parametrize("seed", range(3))
def test_stems_stay_straight(seed, slant):
    sdf, flow = render_sdf("十", slant), sample_flow(seed)
    straight_flow = straighten_flow(flow, sdf, torch.tensor([[1, slant], [0, 1]]))
    assert measure_stem_deviation(warp_sdf(sdf, flow), slant) > 0.6
    assert measure_stem_deviation(warp_sdf(sdf, straight_flow), slant) < 0.25


def test_diagonals_follow_the_flow():
    sdf, flow = render_sdf("义"), sample_flow(0)
    change = (straighten_flow(flow, sdf, torch.eye(2)) - flow).abs()
    on_ink = blur_maps(to_coverage(sdf), 1.0, 32) > 0.5
    assert change.masked_select(on_ink).mean() < 0.15 * flow.abs().mean()


def test_straightening_never_exceeds_the_range_of_the_flow():
    flow = 4 * sample_flow(1)
    assert straighten_flow(flow, render_sdf("一"), torch.eye(2)).abs().max() <= flow.abs().max()
