"""Detection of stem ends that match none of the designer's. Lengths are in font units.

A stem end's *profile* gives its shape in fractions of the stem's width: how far the edge is behind
the tip at five points across the stem, then how far it projects beyond each side.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from fontgen.glyph import Finding
from fontgen.refinement.terminals.features import find_features
from fontgen.refinement.terminals.sampling import SampledOutline

_LANES = np.array([0.05, 0.3, 0.5, 0.7, 0.95])
_POINT_FRACTIONS = np.linspace(0, 1, 32)
_MAX_SIDE_SLOPE = 0.03
_MIN_WIDTH = 15
_MAX_PROJECTION = 0.25
"""An end that projects farther beyond a side may be a hook or a join, and is never odd."""
_MIN_ODD_FRACTION, _MIN_ODD_DISTANCE = 0.22, 10.0
"""An odd profile differs from every key profile by both this fraction and this length."""
_SMALL_SAMPLE_ODD_FRACTION = 0.35
"""Replaces that fraction if there are too few key stem ends to show the designer's exceptions."""
_MAX_CONSISTENT_FRACTION = 0.11
"""Profiles that differ by less are the same shape."""
_MIN_UNIFORM_COUNT, _MIN_PLAIN_FRACTION = 12, 0.8
"""A few key stem ends suffice if nearly all are plain and those have one shape, as in a sans."""
_MIN_DIRECTION_COUNT, _MAX_UNIQUE_RATE = 100, 0.004
"""Otherwise a direction needs this many, of which at most this fraction has a unique shape."""
_DIRECTION_NAMES = ("right", "top", "left", "bottom")


class _StemEnds(NamedTuple):
    directions: NDArray[np.int64]
    """Indices into `_DIRECTION_NAMES`."""
    widths: NDArray[np.float64]
    profiles: NDArray[np.float64]


class StemEndChecker:
    """Compares the ends of horizontal and vertical stems with those of `key_outlines`."""

    def __init__(self, key_outlines: Sequence[SampledOutline]) -> None:
        self._trees: dict[int, KDTree] = {}
        """The key profiles of each direction in which the style is consistent."""
        self._odd_fraction = _MIN_ODD_FRACTION
        if not key_outlines:
            return
        columns = zip(*map(_measure_stem_ends, key_outlines), strict=True)
        directions, _, profiles = map(np.concatenate, columns)
        is_uniform = _is_uniform(profiles)
        if len(profiles) < _MIN_DIRECTION_COUNT:
            self._odd_fraction = _SMALL_SAMPLE_ODD_FRACTION
        for direction in np.unique(directions).tolist():
            tree = KDTree(profiles if is_uniform else profiles[directions == direction])
            if is_uniform or _is_consistent(tree):
                self._trees[direction] = tree

    def detect_odd_terminal(self, outline: SampledOutline) -> Finding | None:
        """Return a finding for the stem end that is farthest from the designer's, if one is odd."""
        ends = _measure_stem_ends(outline)
        severities = np.zeros(len(ends.widths))
        for direction, tree in self._trees.items():
            if (is_selected := ends.directions == direction).any():
                severities[is_selected] = tree.query(ends.profiles[is_selected], p=np.inf)[0]
        severities *= _is_plain(ends.profiles) / np.maximum(
            self._odd_fraction, _MIN_ODD_DISTANCE / ends.widths
        )
        if severities.max(initial=0) < 1:
            return None
        name = _DIRECTION_NAMES[ends.directions[severities.argmax()]]
        detail = f"the {name} end of a stem matches no terminal of the references"
        return Finding("odd-terminal", detail, float(severities.max()))

    def __bool__(self) -> bool:
        """Return whether the style is consistent in any direction."""
        return bool(self._trees)


def _is_plain(profiles: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.max(profiles[:, len(_LANES) :], axis=1) <= _MAX_PROJECTION


def _is_uniform(profiles: NDArray[np.float64]) -> bool:
    plain = profiles[_is_plain(profiles)]
    if len(plain) < max(_MIN_UNIFORM_COUNT, _MIN_PLAIN_FRACTION * len(profiles)):
        return False
    return bool(abs(plain - np.median(plain, 0)).max() < _MAX_CONSISTENT_FRACTION)


def _is_consistent(tree: KDTree) -> bool:
    """The rate of unique shapes estimates that of unseen ones (the Good-Turing estimate)."""
    if tree.n < _MIN_DIRECTION_COUNT:
        return False
    distances = tree.query(tree.data, k=[2], p=np.inf)[0]
    is_unique = (distances[:, 0] > _MAX_CONSISTENT_FRACTION) & _is_plain(tree.data)
    return bool(is_unique.mean() <= _MAX_UNIQUE_RATE)


def _measure_stem_ends(outline: SampledOutline) -> _StemEnds:
    features, samples = find_features(outline).records, outline.samples
    features = features[abs(features["angle"] - np.pi) < 0.5]
    first, last = features["first"], features["last"]
    entry_edges, exit_edges = samples[first + 2] - samples[first], samples[last - 2] - samples[last]
    directions = np.round(np.angle(entry_edges) / (np.pi / 2)).astype(np.int64) % 4
    # In this frame the stem points along +x, with its entry side at y = 0 and its exit side above.
    to_frame = np.array([1, -1j, -1, 1j])[directions]
    edges = np.stack([entry_edges, exit_edges]) * to_frame
    widths = ((samples[last] - samples[first]) * to_frame).imag
    is_stem = (abs(edges.imag) < _MAX_SIDE_SLOPE * edges.real).all(0) & (widths >= _MIN_WIDTH)
    first, last, widths = first[is_stem, None], last[is_stem, None], widths[is_stem]
    positions = first + (last - first) * _POINT_FRACTIONS
    indices = positions.astype(np.int64)
    points = samples[indices] + (samples[indices + 1] - samples[indices]) * (positions - indices)
    points = (points - samples[first]) * (to_frame[is_stem] / widths)[:, None]

    starts, steps = points[:, :-1, None], np.diff(points)[..., None]
    fractions = (_LANES - starts.imag) / (steps.imag + 1e-9)
    is_crossing = abs(fractions - 0.5) <= 0.5 + 1e-6
    reaches = np.where(is_crossing, starts.real + steps.real * fractions, -1e3).max(1)
    profiles = np.column_stack(
        [reaches.max(1, keepdims=True) - reaches, -points.imag.min(1), points.imag.max(1) - 1]
    )
    return _StemEnds(directions[is_stem], widths, profiles)
