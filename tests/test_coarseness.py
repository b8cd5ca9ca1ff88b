"""Selection of the tracer's simplification factor from the references."""

import numpy as np
import torch

from fontgen.cell import FIELD_TO_FONT
from fontgen.generation.simplification import select_simplification_factor
from fontgen.outlines.trace import trace
from fontgen.sources.face import Face
from fontgen.style.warp import blur_maps
from fontgen_weights import SOURCES_DIRECTORY


def render_sdfs(face_name, chars="永和南秋"):
    face = Face(SOURCES_DIRECTORY / f"{face_name}.woff")
    return torch.from_numpy(np.stack([face.render_sdf(char) for char in chars]))[:, None]


def test_simplification_restores_the_corners_of_a_sans():
    blurred = blur_maps(render_sdfs("sans-bold", "十"), 1.6)[0, 0].numpy()
    assert not trace(blurred, FIELD_TO_FONT).on_curve.all()
    outline = trace(blurred, FIELD_TO_FONT, select_simplification_factor(render_sdfs("sans-bold")))
    assert outline.on_curve.tolist() == [True] * 12


def test_serif_and_brush_faces_get_a_smaller_factor_than_a_sans():
    sans_factor = select_simplification_factor(render_sdfs("sans-regular"))
    assert select_simplification_factor(render_sdfs("serif-light")) < sans_factor
    assert select_simplification_factor(render_sdfs("kai-regular")) < sans_factor


def test_small_bowls_of_a_heavy_face_stay_round():
    outline = trace(render_sdfs("sans-black", "홍")[0, 0].numpy(), FIELD_TO_FONT, 2.4)
    on_curve_by_contour = np.split(outline.on_curve, outline.ends[:-1])
    assert sum(3 * on_curve.sum() == len(on_curve) for on_curve in on_curve_by_contour) >= 2
