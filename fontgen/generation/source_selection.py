"""Choice between a source as it is and the same source restyled, by the model's result."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from fontgen.generation.hairlines import is_hairline
from fontgen.generation.inference import get_model_device
from fontgen.generation.reference_analysis import (
    ReferenceAnalysis,
    get_source_transform,
    render_source_sdfs,
)
from fontgen.generation.restyled_face import RestyledFace
from fontgen.model.compact.losses import compute_stroke_loss
from fontgen.model.device import enable_mixed_precision
from fontgen.model.interface import Model
from fontgen.outlines.polygons import flatten_outline
from fontgen.raster.rasterizer import render_polygon_sdf
from fontgen.sources.face import Face
from fontgen.style.fit import AlignedReferences, fit_and_align
from fontgen.style.outline_fit import fit_outline_style
from fontgen.style.outline_style import OutlineStyle, has_plain_terminals
from fontgen.style.slopes import estimate_diagonal_straightness
from fontgen.style.structure import compute_structure_difference

logger = logging.getLogger(__name__)

FIT_REFERENCE_COUNT, VALIDATION_REFERENCE_COUNT = 4, 8
CLOSE_ENOUGH_COST = 0.05
"""Below this, restyling has nothing to gain, and would only slow the run down."""
MIN_IMPROVEMENT = 0.015
STRAIGHTNESS_COST = 0.3


def select_source(analysis: ReferenceAnalysis, faces: Sequence[Face], model: Model | None) -> Face:
    """Return `faces[0]`, or a restyled one of `faces` that gives better held-out references."""
    chars, references = analysis.get_references(
        faces[0], FIT_REFERENCE_COUNT + VALIDATION_REFERENCE_COUNT
    )
    # A source is thinned to a fraction of its width for hairlines, and restyled corners would open.
    if len(chars) < 3 or is_hairline(references[0, 0].numpy()):
        return faces[0]
    # With few references, the model's two folds are held out from each other, but not from the fit.
    validation = slice(FIT_REFERENCE_COUNT if len(chars) >= 2 * FIT_REFERENCE_COUNT else 0, None)

    def compute_cost(face: Face) -> float:
        sources = render_source_sdfs(face, chars[validation])
        cost = _compute_cost(model, fit_and_align(references[None, validation], sources[None]))
        logger.debug(
            "Held-out cost %.3f: %s, %s.", cost, face.name, getattr(face, "style", "as is")
        )
        return cost

    cost = compute_cost(faces[0])
    if cost < CLOSE_ENOUGH_COST or not (base := _find_plain_face(faces, chars)):
        return faces[0]
    restyled = _fit_face(base, chars[:FIT_REFERENCE_COUNT], references[:FIT_REFERENCE_COUNT])
    is_better = restyled.style != OutlineStyle() and compute_cost(restyled) < cost - MIN_IMPROVEMENT
    return restyled if is_better else faces[0]


def _find_plain_face(faces: Sequence[Face], chars: str) -> Face | None:
    """Return the first face with square terminals. Restyling any other would give spikes."""

    def is_plain(face: Face) -> bool:
        glyphs = [flatten_outline(face.get_outline(char)) for char in chars[:FIT_REFERENCE_COUNT]]
        return has_plain_terminals(glyphs)

    complete_faces = (face for face in faces if all(map(face.has_glyph, chars)))
    return next(filter(is_plain, complete_faces), None)


def _fit_face(face: Face, chars: str, references: Tensor) -> RestyledFace:
    glyphs = [
        (flatten_outline(face.get_outline(char)), get_source_transform(face, char))
        for char in chars
    ]

    def render_sources(style: OutlineStyle) -> Tensor:
        sdfs = [
            render_polygon_sdf(style.restyle_glyph(polygons), transform)
            for polygons, transform in glyphs
        ]
        return torch.stack(list(map(torch.from_numpy, sdfs)))[:, None]

    return RestyledFace(face, fit_outline_style(references, render_sources))


@torch.no_grad()
def _compute_cost(model: Model | None, aligned: AlignedReferences) -> float:
    """Generate each half of the references from the other half, and return the mean error."""
    target, guide = aligned.references[0], aligned.warped_source[0]
    prediction = guide.clone()
    if model is not None:
        device = get_model_device(model)
        for examples, held_out in ((0, 1), (1, 0)):
            with enable_mixed_precision(device):
                style = model.encode_style(
                    aligned.select_glyphs(slice(examples, None, 2)).to(device)
                )
                prediction[held_out::2] = model.generate(style, guide[held_out::2].to(device))
    loss = compute_stroke_loss(prediction, target, compute_structure_difference(target, guide))
    expected = estimate_diagonal_straightness(target)
    straightness_error = abs(estimate_diagonal_straightness(aligned.affine_source[0]) - expected)
    return loss.mean().item() + STRAIGHTNESS_COST * straightness_error
