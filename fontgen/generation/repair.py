"""Repair of stroke defects, by blending locally and increasingly toward the source glyph."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fontgen.cell import SDF, SDF_RESOLUTION
from fontgen.checks.strokes import CheckResult, detect_stroke_defects
from fontgen.glyph import Finding

REPAIR_RADIUS = 16.0
"""Radius of the blend around a defect, in pixels. A smaller one leaves bumps in the outline."""
MIN_IOU = 0.4
"""Minimum IoU with the guide. Below it, a repair would report the source glyph as generated."""


def repair_glyph(sdf: SDF, guide: SDF, source: SDF) -> tuple[SDF, tuple[Finding, ...], bool]:
    """Return the SDF with the lowest severity, its remaining findings, and whether it changed.

    `guide` is the fitted source, and `source` is `guide` without the stroke offset.
    """
    initial_result = best_result = detect_stroke_defects(sdf, source)
    for target, blend_factor in ((source, 0.3), (source, 0.5), (guide, 1.0), (source, 1.0)):
        if not best_result.findings or _compute_iou(sdf > 0, guide > 0) < MIN_IOU:
            break
        candidate = sdf + blend_factor * _build_blend_mask(best_result.coordinates) * (target - sdf)
        result = detect_stroke_defects(candidate, source)
        if _sum_severities(result) < _sum_severities(best_result):
            sdf, best_result = candidate, result
    return sdf, best_result.findings, best_result is not initial_result


def _compute_iou(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    return (first & second).sum() / max((first | second).sum(), 1)


def _build_blend_mask(coordinates: Sequence[tuple[int, int]]) -> SDF:
    """Return 1 at each (row, column), decaying to 0, so the rest of the glyph keeps its style."""
    rows, columns = np.ogrid[:SDF_RESOLUTION, :SDF_RESOLUTION]
    distance = np.min(
        [np.hypot(rows - row, columns - column) for row, column in coordinates], axis=0
    )
    return np.exp(-((distance / REPAIR_RADIUS) ** 2)).astype(np.float32)


def _sum_severities(result: CheckResult) -> float:
    return sum(finding.severity for finding in result.findings)
