"""Rectangular counters: the smallest become exact rectangles, and repeated ones get one contour."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fontgen.outlines.geometry import Points
from fontgen.outlines.segments import Segments
from fontgen.refinement.regularization.slots import MAX_SLOT_WIDTH, is_in_round_stroke

_MAX_SIZE_DIFFERENCE = 8.0
_MAX_CORNER_DIFFERENCE = 8.0
"""Between the distances of two counters from the same corner of their bounding boxes."""
_MAX_INDENTATION = 12.0
"""A counter that is anywhere farther from its bounding box is not a rounded rectangle."""
_MIN_FILL_RATIO, _MIN_SINGLE_FILL_RATIO = 0.7, 0.86
"""Of a small counter's bounding box. An ellipse fills 0.79, and one or two may be deliberate."""
_EXACT_FILL_RATIO = 0.999
_CLOCKWISE_SQUARE = np.array([[-0.5, -0.5], [-0.5, 0.5], [0.5, 0.5], [0.5, -0.5]])


class _Counter(NamedTuple):
    contour_index: int
    samples: Points
    origin: NDArray[np.float64]
    """The lower left corner of the bounding box."""
    size: NDArray[np.float64]
    fill_ratio: float
    """The area divided by that of the bounding box."""


def square_small_counters(segments: Segments, contour_count: int) -> Segments:
    """Replace each small, nearly rectangular counter by a rectangle of the same area.

    Such a counter is about three pixels of the model's output wide, too few to show corners. Only
    the first `contour_count` contours change.
    """
    counters = [
        counter
        for counter in _find_counters(segments)
        if counter.contour_index < contour_count and counter.size.min() <= MAX_SLOT_WIDTH
    ]
    is_grid = sum(counter.fill_ratio >= _MIN_FILL_RATIO for counter in counters) > 2
    min_ratio = _MIN_FILL_RATIO if is_grid else _MIN_SINGLE_FILL_RATIO
    replacements = {}
    for counter in counters:
        ratio = counter.fill_ratio
        if min_ratio <= ratio < _EXACT_FILL_RATIO and not is_in_round_stroke(
            segments, counter.samples
        ):
            corners = counter.origin + counter.size * (0.5 + _CLOCKWISE_SQUARE * ratio**0.5)
            controls = corners.view(np.complex128).repeat(4, axis=1)
            replacements[counter.contour_index] = controls, np.ones(4, np.bool_)
    return segments.replace_contours(replacements)


def unify_counters(segments: Segments, contour_count: int, is_square: bool) -> Segments:
    """Give all counters that are nearly the same rounded rectangle the contour of one of them.

    That one is the designer's, from index `contour_count` on, or else the one with the sharpest
    corners if the style `is_square`, or else the roundest. Each copy is scaled to the bounds of the
    counter that it replaces, so stem widths do not change.
    """
    counters = _find_counters(segments)
    sizes = np.array([counter.size for counter in counters]).reshape(-1, 2)
    has_same_size = abs(sizes[:, None] - sizes).max(2) <= _MAX_SIZE_DIFFERENCE
    depths = {
        index: corner_depths
        for index in (has_same_size.sum(1) > 1).nonzero()[0].tolist()
        if (corner_depths := _measure_corner_depths(counters[index]))
    }

    def get_priority(index: int) -> tuple[bool, float]:
        is_traced = counters[index].contour_index < contour_count
        return is_traced, sum(depths[index]) * (1 if is_square else -1)

    def is_repeat(index: int, model: int) -> bool:
        differences = (abs(a - b) for a, b in zip(depths[index], depths[model], strict=True))
        return has_same_size[index, model] and max(differences) <= _MAX_CORNER_DIFFERENCE

    models: list[int] = []
    replacements = {}
    for index in sorted(depths, key=get_priority):
        counter = counters[index]
        model = next((counters[k] for k in models if is_repeat(index, k)), None)
        if model is None or counter.contour_index >= contour_count:
            models.append(index)
        elif min(counter.fill_ratio, model.fill_ratio) < _EXACT_FILL_RATIO:
            controls, is_line = segments.get_contour(model.contour_index)
            points = controls.view(np.float64).reshape(-1, 4, 2) - model.origin
            points = points * (counter.size / model.size) + counter.origin
            replacements[counter.contour_index] = points.view(np.complex128)[..., 0], is_line
    return segments.replace_contours(replacements)


def _find_counters(segments: Segments) -> list[_Counter]:
    """Return the clockwise contours."""
    samples, ends = segments.sample(), segments.ends.tolist()
    starts = [0, *ends[:-1]]
    areas = np.add.reduceat((samples[:, :-1] * samples[:, 1:].conj()).imag.sum(1), starts) / 2
    coordinates = samples.view(np.float64).reshape(-1, 2)
    sample_starts = [start * samples.shape[1] for start in starts]
    origins = np.minimum.reduceat(coordinates, sample_starts)
    sizes = np.maximum.reduceat(coordinates, sample_starts) - origins
    fill_ratios = areas / np.maximum(sizes[:, 0] * sizes[:, 1], 1)
    return [
        _Counter(index, samples[starts[index] : ends[index]], origins[index], sizes[index], ratio)
        for index, ratio in enumerate(fill_ratios.tolist())
        if ratio > 0
    ]


def _measure_corner_depths(counter: _Counter) -> list[float]:
    """Return the distance from each corner of the bounding box, or [] if it is no rectangle."""
    if counter.fill_ratio >= _EXACT_FILL_RATIO:
        return [0.0] * 4
    width, height = counter.size.tolist()
    points = counter.samples.ravel() - complex(*counter.origin)
    x, y = points.real, points.imag
    if np.minimum(np.minimum(x, width - x), np.minimum(y, height - y)).max() > _MAX_INDENTATION:
        return []
    return abs(points[:, None] - [0, width, 1j * height, complex(width, height)]).min(0).tolist()
