"""Correspondence between the contours of a source glyph and those of the same character's glyph."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fontgen.em import EM, EM_CENTER
from fontgen.refinement.components.boundary import (
    Boundary,
    Contours,
    SampledGlyph,
    find_nearest,
)

_TANGENT_WEIGHT = 45.0
"""High enough that the left edge of a stem does not pair with a right edge."""
_REGISTRATION_STEPS = 3
_REGISTRATION_STRIDE = 5
_VOTE_STRIDE = 2
_MIN_VOTE_FRACTION = 0.2
_MIN_VOTE_COUNT = 7
"""Two islands pair if this many samples of one, or `_MIN_VOTE_FRACTION`, are nearest the other."""
_MAX_DISTANCE = 110.0
"""A sample farther than this from the other glyph belongs to a stroke that the other lacks."""
_MAX_GROUPED_COUNT = 14
"""More pairs than this indicate a texture rather than components, and are not grouped."""


class ContourPair(NamedTuple):
    """Whole islands of a source glyph, and the whole islands that draw the same strokes."""

    source: Contours
    target: Contours


def register_source(source: SampledGlyph, target: SampledGlyph) -> Boundary:
    """Return the samples of `source`, with the weight of `target` and warped smoothly onto it."""
    fixed, moving = target.get_boundary(), source.get_boundary()
    offset = (target.stroke_width - source.stroke_width) / 2
    emboldened_box = moving.box._replace(size=moving.box.size + 2 * offset * (1 + 1j))
    moving = Boundary(
        moving.points - 1j * offset * moving.tangents, moving.tangents, emboldened_box
    )
    moving = moving.fit_to_box(fixed.box)
    centered = (moving.points - complex(*EM_CENTER)) * (2 / EM)
    x, y = centered.real, centered.imag
    basis = np.array([np.ones_like(x), x, y, x * x, x * y, y * y, x * x * x, y * y * y]).T
    sparse_basis = basis[::_REGISTRATION_STRIDE]
    solver = np.linalg.solve(sparse_basis.T @ sparse_basis + 0.5 * np.eye(8), sparse_basis.T)
    for _ in range(_REGISTRATION_STEPS):
        queries = subsample_boundary(moving, _REGISTRATION_STRIDE)
        _, indices = find_nearest(queries, fixed, _TANGENT_WEIGHT)
        # Half of the samples lie along any displacement and do not measure it, hence the gain.
        displacement = basis @ (solver @ (fixed.points[indices] - queries.points))
        moving = moving._replace(points=moving.points + 1.5 * displacement)
    return moving


def subsample_boundary(boundary: Boundary, stride: int) -> Boundary:
    return Boundary(
        boundary.points[::stride].copy(), boundary.tangents[::stride].copy(), boundary.box
    )


def pair_contours(source: SampledGlyph, target: SampledGlyph) -> list[ContourPair]:
    """Return the smallest corresponding sets of islands, except those whose strokes differ.

    Islands that touch in either glyph end up in one pair.
    """
    if not (len(source.points) and len(target.points)):
        return []
    boundaries = register_source(source, target), target.get_boundary()
    source_count = len(source.islands)
    node_count = source_count + len(target.islands)
    labels = _label_samples(source), _label_samples(target) + source_count
    votes, is_unmatched = np.zeros((node_count, node_count)), np.zeros(node_count, np.bool_)
    for side in (0, 1):
        queries = subsample_boundary(boundaries[side], _VOTE_STRIDE)
        distances, indices = find_nearest(queries, boundaries[1 - side], _TANGENT_WEIGHT)
        voters = labels[side][::_VOTE_STRIDE]
        np.add.at(votes, (voters, labels[1 - side][indices]), 1)
        is_unmatched[voters[distances > _MAX_DISTANCE]] = True
    thresholds = np.clip(_MIN_VOTE_FRACTION * votes.sum(1, keepdims=True), 1, _MIN_VOTE_COUNT)
    clusters = [{node} for node in range(node_count)]
    for first, second in np.argwhere(votes >= thresholds).tolist():
        merged = clusters[first] | clusters[second]
        for node in merged:
            clusters[node] = merged
    islands = source.islands + target.islands
    return [
        ContourPair(
            _merge_contours(islands[node] for node in cluster if node < source_count),
            _merge_contours(islands[node] for node in cluster if node >= source_count),
        )
        for index, cluster in enumerate(clusters)
        if index == min(cluster) < source_count <= max(cluster)
        and not is_unmatched[list(cluster)].any()
    ]


def group_pairs(pairs: Sequence[ContourPair], source: SampledGlyph) -> list[ContourPair]:
    """Return `pairs`, and the unions of them that may be a component, such as the dots of 氵.

    A union holds the pairs on one side of a horizontal or vertical line, or those centered in the
    bounding box of two of them.
    """
    indices = range(len(pairs))
    groups: set[tuple[int, ...]] = {(index,) for index in indices}
    if 1 < len(pairs) <= _MAX_GROUPED_COUNT:
        centers = [source.get_box(pair.source).center for pair in pairs]
        for axis in (1, 1j):
            order = sorted(indices, key=lambda index: (centers[index] / axis).real)
            for cut in range(2, len(pairs) + 1):
                groups |= {tuple(sorted(order[:cut])), tuple(sorted(order[-cut:]))}
        for first, second in combinations(pairs, 2):
            center, size = source.get_box(first.source + second.source)
            offsets = [2 * (other - center) for other in centers]
            groups.add(
                tuple(
                    index
                    for index, offset in enumerate(offsets)
                    if abs(offset.real) <= size.real and abs(offset.imag) <= size.imag
                )
            )
    return [
        ContourPair(
            _merge_contours(pairs[index].source for index in group),
            _merge_contours(pairs[index].target for index in group),
        )
        for group in sorted(groups)
    ]


def _merge_contours(groups: Iterable[Contours]) -> Contours:
    return tuple(sorted(contour for group in groups for contour in group))


def _label_samples(glyph: SampledGlyph) -> NDArray[np.int64]:
    """Return the island index of each sample."""
    labels = np.empty(len(glyph.points), np.int64)
    for label, island in enumerate(glyph.islands):
        for contour in island:
            labels[glyph.slices[contour]] = label
    return labels
