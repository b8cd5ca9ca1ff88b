"""Detection of glyphs whose stroke weight differs from that of similar glyphs of their script.

Weight is measured on the outline, so every glyph can be checked and no SDF has to be retained.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fontgen.charsets import get_script
from fontgen.checks.measure import measure_outline
from fontgen.glyph import Finding, Glyph
from fontgen.outlines.outline import Outline

_MIN_GLYPH_COUNT = 12
"""Minimum number of letters needed to estimate a script's typical weight."""
_DENSITY_BIN_SIZE = 150
"""Number of glyphs of similar density from which each standard deviation is estimated."""
_MIN_RATIO_THRESHOLD = 1.25
"""The ratio of stroke widths that is always accepted."""
_MAX_STANDARD_DEVIATIONS = 4.5
"""An irregular style may deviate by this many of its standard deviations, if that is more."""
_MAX_TYPICAL_DISTANCE = 2.3
"""Distance from the mean glyph, in standard deviations, beyond which the threshold increases."""


def flag_weight_outliers(glyphs: Sequence[Glyph]) -> list[Glyph]:
    """Return `glyphs` in the same order, with an `odd-weight` finding added to each outlier.

    Only letters are checked, since symbols and punctuation have no typical weight.
    """
    indices_by_script = defaultdict(list)
    for index, glyph in enumerate(glyphs):
        if glyph.outline and glyph.char.isalpha():
            indices_by_script[get_script(glyph.char)].append(index)
    checked_glyphs = list(glyphs)
    for script, indices in indices_by_script.items():
        if script == "other" or len(indices) < _MIN_GLYPH_COUNT:
            continue
        log_ratios, thresholds = _compute_weight_deviations(
            [glyphs[index].outline for index in indices]
        )
        for outlier in np.flatnonzero(abs(log_ratios) >= thresholds):
            glyph, ratio = glyphs[indices[outlier]], np.exp(log_ratios[outlier])
            comparative = "heavier" if ratio > 1 else "lighter"
            detail = f"strokes are {abs(ratio - 1):.0%} {comparative} than in similar glyphs"
            finding = Finding(
                "odd-weight", detail, float(abs(log_ratios[outlier]) / thresholds[outlier])
            )
            checked_glyphs[indices[outlier]] = replace(glyph, findings=(*glyph.findings, finding))
    return checked_glyphs


def _compute_weight_deviations(
    outlines: list[Outline],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each glyph's log ratio of measured to expected stroke width, and its threshold."""
    measurements = [
        (m.stroke_width, m.perimeter, m.horizontal_fraction) for m in map(measure_outline, outlines)
    ]
    width, perimeter, horizontal_fraction = np.array(measurements).T
    # Designers thin the strokes of dense glyphs, and many make horizontal strokes thinner than
    # vertical ones.
    density, horizontal_fraction = (
        _standardize_values(np.log(perimeter + 1)),
        _standardize_values(horizontal_fraction),
    )
    design_matrix = np.column_stack(
        [np.ones_like(horizontal_fraction), density, density**2 / 4, horizontal_fraction]
    )
    log_ratios = _compute_robust_residuals(design_matrix, np.log(width + 1))
    thresholds = np.empty_like(log_ratios)
    for density_bin in np.array_split(
        np.argsort(density), max(1, len(log_ratios) // _DENSITY_BIN_SIZE)
    ):
        thresholds[density_bin] = max(
            np.log(_MIN_RATIO_THRESHOLD),
            _MAX_STANDARD_DEVIATIONS * 1.48 * np.median(abs(log_ratios[density_bin])),
        )
    # The regression is less certain for an atypical glyph such as 一.
    return log_ratios, thresholds * np.maximum(
        1, np.hypot(density, horizontal_fraction) / _MAX_TYPICAL_DISTANCE
    )


def _standardize_values(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return (values - values.mean()) / max(values.std(), 0.03)


def _compute_robust_residuals(
    design_matrix: NDArray[np.float64], values: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the residuals of a linear fit to `values` that iteratively downweights outliers."""
    centered = residuals = values - np.median(values)
    for _ in range(4):
        weighted = design_matrix.T / (1 + (residuals / 0.1) ** 2)
        normal_matrix = weighted @ design_matrix + np.eye(design_matrix.shape[1])
        residuals = centered - design_matrix @ np.linalg.solve(normal_matrix, weighted @ centered)
    return residuals
