"""Selection of the tracer's simplification factor (`coarseness`) for a style.

An uncertain model produces rounded corners and wavy edges. Stronger simplification removes both,
but also squares off round terminals and small serifs. Tracing the references shows whether the
style has such details.
"""

import torch
from torch import Tensor

from fontgen.cell import FIELD_TO_FONT, SDF_RESOLUTION
from fontgen.outlines.trace import trace_or_empty
from fontgen.style.source_ranking import MAX_RANKING_REFERENCES
from fontgen.style.warp import sample_sdf

SIMPLIFICATION_FACTORS = (1.4, 1.8, 2.4)
MAX_ERROR = 0.3
"""Clamp on the error in pixels, so that one lost notch does not decide for the whole style."""
ERROR_TOLERANCE = 0.05
"""Additional RMS error allowed on the references' outlines, in pixels."""


def select_simplification_factor(references: Tensor) -> float:
    """Return the last factor before the references' tracing error exceeds the tolerance.

    `references` is shaped (glyphs, 1, SDF_RESOLUTION, SDF_RESOLUTION).
    """
    references = references[:MAX_RANKING_REFERENCES]
    selected_factor = 1.0
    error_limit = _compute_tracing_error(references, selected_factor) + ERROR_TOLERANCE**2
    for factor in SIMPLIFICATION_FACTORS:
        if _compute_tracing_error(references, factor) > error_limit:
            break
        selected_factor = factor
    return selected_factor


def _compute_tracing_error(sdfs: Tensor, simplification_factor: float) -> float:
    """Return the mean squared distance from the traced outlines to the zero level, in pixels²."""
    total_error = total_length = 1e-9
    for number, sdf in enumerate(sdfs, 1):
        outline = trace_or_empty(
            sdf[0].numpy(), FIELD_TO_FONT, simplification_factor, glyph_name=f"reference {number}"
        )
        if outline:
            points = torch.from_numpy(
                outline.transformed(FIELD_TO_FONT.inverse()).sample_segments(16)
            )
            midpoints = (points[:, 1:] + points[:, :-1] - SDF_RESOLUTION).float() / 2
            distances = sample_sdf(sdf[None], midpoints.permute(2, 0, 1)[None])
            chord_lengths = points.diff(dim=1).norm(dim=-1)
            total_error += (distances.square().clamp(max=MAX_ERROR**2) * chord_lengths).sum().item()
            total_length += chord_lengths.sum().item()
    return total_error / total_length
