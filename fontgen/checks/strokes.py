"""Stroke-by-stroke comparison of a glyph with its source. Lengths are in SDF pixels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fontgen.cell import SDF, SDF_RESOLUTION
from fontgen.checks.regions import find_missing_components, is_stroke_break
from fontgen.checks.ridges import (
    PLATEAU_DEPTH,
    PixelIndices,
    find_mismatched_pixels,
    find_missing_ridges,
)
from fontgen.glyph import Finding

DEFECT_DESCRIPTIONS = {
    "clipped": "ink is cut off at the edge",
    "filled-counter": "a counter is filled in",
    "speck": "has a stray speck or pinhole",
    "lost-stroke": "a stroke, or part of one, is missing",
    "broken-stroke": "a stroke is broken",
    "extra-stroke": "has a stroke that the source lacks",
    "merged-strokes": "strokes run together",
}

_FOREGROUND, _BACKGROUND = 1, -1
_MIN_LOST_LENGTH = 8.0
"""A shorter missing ridge is a serif or a shortened terminal."""
_MIN_EXTRA_LENGTH = 7.0
_MIN_MERGED_LENGTH = 8.0
_MIN_FULL_DEPTH, _MAX_FULL_DEPTH = 1.2, 3.0
"""Range of the depth at which a ridge pixel counts fully toward the ridge's length."""
_MIN_COMPONENT_AREA = 10
"""Minimum area of a dot or counter. Smaller ones appear and disappear with the stroke weight."""
_MIN_SPECK_AREA = 2
"""The tracer drops smaller components."""
_MAX_SPECK_AREA = 40
_TILE_SIZE = 6
"""At most one defect coordinate is reported per square tile of this size."""
_PIXEL_INDICES = np.arange(SDF_RESOLUTION * SDF_RESOLUTION).reshape(SDF_RESOLUTION, SDF_RESOLUTION)
_BORDER_PIXELS = np.concatenate(
    [_PIXEL_INDICES[0], _PIXEL_INDICES[-1], _PIXEL_INDICES[1:-1, 0], _PIXEL_INDICES[1:-1, -1]]
)

Defect = tuple[str, float, PixelIndices]
"""A key of `DEFECT_DESCRIPTIONS`, a severity that may be below 1, and the defect's pixels."""


@dataclass(frozen=True)
class CheckResult:
    findings: tuple[Finding, ...]
    """The most severe finding of each kind, in descending order of severity."""
    coordinates: tuple[tuple[int, int], ...]
    """The (row, column) of each defect. A long defect has one entry every few pixels."""


def detect_stroke_defects(prediction: SDF, source: SDF) -> CheckResult:
    """Return the defects of `prediction`, whose strokes lie within 1 to 2 pixels of `source`'s."""
    max_severity_by_kind: dict[str, float] = {}
    coordinates_by_tile: dict[tuple[int, int], tuple[int, int]] = {}
    for kind, severity, pixels in _iterate_defects(prediction.ravel(), source.ravel()):
        if severity < 1:
            continue
        coordinates = [divmod(index, SDF_RESOLUTION) for index in pixels.tolist()]
        defect_tiles = {(r // _TILE_SIZE, c // _TILE_SIZE): (r, c) for r, c in coordinates}
        # One defect can trigger several detectors. The earliest gives the most specific kind.
        if 2 * len(defect_tiles.keys() & coordinates_by_tile.keys()) < len(defect_tiles):
            max_severity_by_kind[kind] = max(max_severity_by_kind.get(kind, 0), float(severity))
        coordinates_by_tile |= defect_tiles
    findings = (
        Finding(kind, DEFECT_DESCRIPTIONS[kind], severity)
        for kind, severity in max_severity_by_kind.items()
    )
    return CheckResult(
        tuple(sorted(findings, key=lambda f: -f.severity)), tuple(coordinates_by_tile.values())
    )


def _iterate_defects(prediction: SDF, source: SDF) -> Iterator[Defect]:
    """Yield the candidate defects of two flattened SDFs, the most specific kinds first."""
    clipped_pixels = _BORDER_PIXELS[prediction[_BORDER_PIXELS] > 0.5]
    if len(clipped_pixels):
        yield "clipped", 1 + len(clipped_pixels) / 8, clipped_pixels
    source_mismatches, prediction_mismatches = (
        find_mismatched_pixels(source, prediction),
        find_mismatched_pixels(prediction, source),
    )
    for component in find_missing_components(source, prediction, source_mismatches):
        kind = "lost-stroke" if source[component[0]] > 0 else "filled-counter"
        yield kind, (len(component) / _MIN_COMPONENT_AREA) ** 0.5, component
    for component in find_missing_components(prediction, source, prediction_mismatches):
        if len(component) < _MAX_SPECK_AREA:
            yield "speck", (len(component) / _MIN_SPECK_AREA) ** 0.25, component
        else:
            kind = "extra-stroke" if prediction[component[0]] > 0 else "lost-stroke"
            yield kind, (len(component) / _MIN_COMPONENT_AREA) ** 0.5, component
    lost_ridges = find_missing_ridges(source, prediction, _FOREGROUND, source_mismatches)
    for ridge in lost_ridges:
        yield "lost-stroke", _compute_lost_length(source, ridge) / _MIN_LOST_LENGTH, ridge
    for ridge in lost_ridges + find_missing_ridges(
        prediction, source, _BACKGROUND, prediction_mismatches
    ):
        if is_stroke_break(source, prediction, ridge):
            yield "broken-stroke", 1.5 + len(ridge) / 8, ridge
    for ridge in find_missing_ridges(prediction, source, _FOREGROUND, prediction_mismatches):
        yield (
            "extra-stroke",
            _compute_weighted_length(source[ridge], _MIN_FULL_DEPTH) / _MIN_EXTRA_LENGTH,
            ridge,
        )
    for ridge in find_missing_ridges(source, prediction, _BACKGROUND, source_mismatches):
        # Squared, because a gap of about one pixel opens and closes with the stroke weight.
        yield (
            "merged-strokes",
            _compute_weighted_length(source[ridge] ** 2, _MIN_FULL_DEPTH**2) / _MIN_MERGED_LENGTH,
            ridge,
        )


def _compute_weighted_length(depths: SDF, full_depth: float) -> float:
    """Return a ridge's length, counting pixels shallower than `full_depth` proportionally less."""
    return sum(min(abs(depth) / full_depth, 1) for depth in depths.tolist())


def _compute_lost_length(source: SDF, ridge: PixelIndices) -> float:
    """Return the weighted length of a ridge of `source` that the prediction lacks.

    Thin parts are discounted, since a style may remove much of a tapering tip. A thin horizontal
    ridge is a complete hairline, and counts fully.
    """
    if len(ridge) < _MIN_LOST_LENGTH:
        return 0
    rows, columns = np.divmod(ridge, SDF_RESOLUTION)
    full_depth, depths = _MIN_FULL_DEPTH, source[ridge]
    if 4 * np.ptp(rows) > np.ptp(columns):
        half_width = np.count_nonzero(source > 0) / (np.count_nonzero(abs(source) < 0.5) + 1)
        full_depth = min(max(full_depth, half_width), _MAX_FULL_DEPTH)
    # On the SDF's plateau, a ridge is about four pixels wide.
    return _compute_weighted_length(depths, full_depth) - 0.75 * np.count_nonzero(
        depths > PLATEAU_DEPTH
    )
