"""Alignment of a prototype with a traced feature by iterative closest points (ICP).

The pose has four parameters: a translation, a rotation, and a stretch across the stroke. It
minimizes point-to-line distances, and constrains the entry and exit nodes to the traced sides where
those are lines, so that a stem keeps its width and its axis. Lengths are in font units.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_entry, jit_helper
from fontgen.outlines.geometry import (
    Points,
    clamp,
    cross,
    dot,
    norm,
    normalize,
    solve_linear_system,
)
from fontgen.refinement.terminals.sampling import Records, is_on_axis

_ITERATION_COUNT = 3
_FIRST_SEARCH_RADIUS, _SEARCH_RADIUS = 5, 2
"""In samples, around a probe's current correspondence."""
_MIN_SIDE_SAMPLES = 3.5
"""A traced segment that ends nearer to a node is the rounding of a corner, not its side."""
_MAX_REMAINDER_SAMPLES = 10.0
"""A smooth traced node nearer to the core is dropped, since the designer has none there."""
_MIN_CONSTRAINING_LENGTH = 30.0
"""A shorter diagonal line is too noisy to constrain a node."""
_MAX_LINE_OFFSET, _MAX_CURVE_OFFSET = 0.4, 7.5
"""How far a node may be from a constraining side, and from any other."""
_CONSTRAINT_WEIGHT, _NODE_WEIGHT = 1e4, 3.0
"""For a node on a constraining side, and on any other. The other probes have the weight 1."""
_TANGENT_WEIGHT = 3000.0
"""For the angle between a constraining side and the designer's, in radians."""
_TRANSLATION_DAMPING, _ROTATION_DAMPING, _STRETCH_DAMPING = 0.1, 300.0, 0.3
_MIN_ROTATION, _MAX_ROTATION = 0.05, 0.6
"""As sines. A smaller rotation is dropped, which keeps the designer's nodes at the extrema."""
_MAX_STRETCH = 0.4
"""As a fraction of the stroke width."""
_MIN_JOIN_COSINE = 0.91
"""Of the angle between a traced side and the designer's."""

MATCH_DTYPE = np.dtype(
    [
        ("feature", np.int64),
        ("prototype", np.int64),
        ("contour", np.int64),
        # The pose. `rotation` is a unit complex number, and `center` is the prototype's center.
        ("rotation", np.complex128),
        ("center", np.complex128),
        ("stretch", np.float64),
        # The traced samples that are nearest to the entry and exit nodes.
        ("entry_sample", np.int64),
        ("exit_sample", np.int64),
        # The traced segments that are joined to the entry and exit nodes.
        ("entry_side", np.int64),
        ("exit_side", np.int64),
        # How many of those two are axis-aligned lines.
        ("axis_side_count", np.int64),
        # The RMS distance, or infinity if the prototype cannot be joined to the sides.
        ("error", np.float64),
        ("max_error", np.float64),
    ]
)


@jit_helper
def _get_stretch_vector(prototype: Any, point: complex) -> complex:
    """Return the displacement of `point` per unit of stretch.

    A serif outside the stroke moves with the nearer side and keeps its size.
    """
    fraction = dot(point - prototype.entry_node, prototype.normal) / prototype.width
    return prototype.normal * (clamp(fraction, 0.0, 1.0) - 0.5)


@jit_helper
def apply_pose(match: Any, prototype: Any, point: complex) -> complex:
    """Map `point` from the key glyph to the traced one."""
    stretch = _get_stretch_vector(prototype, point) * match.stretch
    return (point - prototype.center + stretch) * match.rotation + match.center


@jit_helper
def _find_nearest(samples: Points, contour: Any, point: complex, index: int, radius: int) -> int:
    """Return the start of the edge nearest to `point`, within `radius` samples of `index`."""
    # The margins leave room for the search, and for a tangent to be measured around its result.
    low = contour.sample - contour.sample_count + radius + 2
    high = contour.sample + 2 * contour.sample_count - radius - 4
    index = low if index < low else high if index > high else index
    nearest, min_distance = index, math.inf
    for i in range(index - radius, index + radius + 1):
        offset = samples[i] + samples[i + 1] - point - point
        distance = dot(offset, offset)
        if distance < min_distance:
            nearest, min_distance = i, distance
    return nearest


@jit_helper
def _measure_distance(point: complex, start: complex, end: complex) -> float:
    """Return the distance from `point` to the line segment between `start` and `end`."""
    edge = end - start
    fraction = clamp(dot(point - start, edge) / (dot(edge, edge) + 1e-9), 0.0, 1.0)
    return norm(start + edge * fraction - point)


@jit_helper
def _find_side(
    segments: Records, contour: Any, prototype: Any, index: int, sample: int, is_exit: bool
) -> int:
    """Return the segment to join to the entry or exit node, near `sample` of segment `index`."""
    direction = 1 if is_exit else -1
    is_straight = prototype.is_exit_straight if is_exit else prototype.is_entry_straight
    while -contour.segment_count < index - contour.segment < 2 * contour.segment_count - 1:
        node = segments[index + is_exit]
        distance = direction * (node.position - sample - 0.5)
        is_redundant = (
            distance < _MAX_REMAINDER_SAMPLES
            and node.is_smooth
            and not segments[index].is_line
            and (is_straight or not segments[index + direction].is_line)
        )
        if distance >= _MIN_SIDE_SAMPLES and not is_redundant:
            break
        index += direction
    return index


@jit_helper
def _is_constraining(segment: Any) -> bool:
    chord = segment.p3 - segment.p0
    return segment.is_line and (is_on_axis(chord, 1e-6) or norm(chord) > _MIN_CONSTRAINING_LENGTH)


@jit_entry
def align_matches(
    contours: Records,
    segments: Records,
    samples: Points,
    parameters: NDArray[np.float64],
    features: Records,
    prototypes: Records,
    probes: Records,
    matches: Records,
    nearest: NDArray[np.int64],
    system: NDArray[np.float64],
) -> None:
    """Complete `matches`, which are zero except for `feature`, `prototype` and a first `rotation`.

    `nearest` is a work array with an element for each probe of a prototype, and `system` is one of
    shape (4, 5).
    """
    for match_index in range(len(matches)):
        match = matches[match_index]
        feature, prototype = features[match.feature], prototypes[match.prototype]
        match.contour, match.center, contour = (
            feature.contour,
            feature.center,
            contours[feature.contour],
        )
        for i in range(prototype.probe_count):
            fraction = probes[prototype.first_probe + i].fraction
            nearest[i] = int(feature.first + fraction * (feature.last - feature.first))

        # Gauss-Newton steps for the parameters x, y, rotation and stretch.
        can_rotate = prototype.can_rotate
        for iteration in range(_ITERATION_COUNT):
            radius = _SEARCH_RADIUS if iteration else _FIRST_SEARCH_RADIUS
            if iteration and abs(match.rotation.imag) < _MIN_ROTATION:
                match.rotation, can_rotate = 1, False
            for row in range(4):
                for column in range(5):
                    system[row, column] = 0.0
            system[0, 0] = system[1, 1] = _TRANSLATION_DAMPING
            system[2, 2], system[3, 3] = _ROTATION_DAMPING, _STRETCH_DAMPING
            system[3, 4] = -_STRETCH_DAMPING * match.stretch
            for i in range(prototype.probe_count):
                probe = probes[prototype.first_probe + i].point
                point = apply_pose(match, prototype, probe)
                index = nearest[i] = _find_nearest(samples, contour, point, nearest[i], radius)
                start, end, weight = samples[index], samples[index + 1], 1.0
                if i < 2 and iteration:
                    side_index = int(parameters[index])
                    side_index = _find_side(segments, contour, prototype, side_index, index, i == 1)
                    if i == 0:
                        match.entry_side = side_index
                    else:
                        match.exit_side = side_index
                    side = segments[side_index]
                    if _is_constraining(side):
                        start, end, weight = side.p0, side.p3, _CONSTRAINT_WEIGHT
                        tangent = prototype.exit_tangent if i else prototype.entry_tangent
                        sine = cross(tangent * match.rotation, normalize(end - start))
                        system[2, 2] += _TANGENT_WEIGHT
                        system[2, 4] += _TANGENT_WEIGHT * sine * can_rotate
                    else:
                        weight = _NODE_WEIGHT
                normal = normalize(end - start) * 1j
                equation = (
                    normal.real,
                    normal.imag,
                    cross(point - match.center, normal) if can_rotate else 0.0,
                    dot(_get_stretch_vector(prototype, probe) * match.rotation, normal),
                    dot(start - point, normal),
                )
                for row in range(4):
                    for column in range(5):
                        system[row, column] += weight * equation[row] * equation[column]
            solve_linear_system(system)
            match.center += complex(system[0, 4], system[1, 4])
            match.rotation = normalize(match.rotation * complex(1, system[2, 4]))
            match.stretch += system[3, 4]

        squared_error, previous_point = 0.0, 0j
        is_valid = abs(match.stretch) <= _MAX_STRETCH * abs(prototype.width)
        is_valid &= abs(match.rotation.imag) <= _MAX_ROTATION
        for i in range(prototype.probe_count):
            point = apply_pose(match, prototype, probes[prototype.first_probe + i].point)
            index = nearest[i] = _find_nearest(samples, contour, point, nearest[i], radius)
            distance = _measure_distance(point, samples[index], samples[index + 1])
            squared_error += distance * distance
            if i < 2:
                side_index = match.exit_side if i else match.entry_side
                side = segments[side_index]
                # The point where the retained part of the side ends, and its tangent there.
                if side.is_line or side_index != int(parameters[index]):
                    end = side.p0 if i else side.p3
                    tangent = normalize(side.p1 - side.p0 if i else side.p3 - side.p2)
                else:
                    end = samples[index + 3 * i - 1]
                    tangent = normalize(samples[index + 4 * i - 1] - samples[index + 4 * i - 2])
                max_offset = _MAX_LINE_OFFSET if _is_constraining(side) else _MAX_CURVE_OFFSET
                is_valid &= abs(cross(tangent, point - end)) < max_offset
                key_tangent = prototype.exit_tangent if i else prototype.entry_tangent
                is_valid &= dot(tangent, key_tangent * match.rotation) > _MIN_JOIN_COSINE
                match.axis_side_count += side.is_line and is_on_axis(tangent, 1e-6)
            elif i > 2:
                # Traced samples between two probes may be a part that the prototype does not have.
                for skipped in range(nearest[i - 1] + 2, index):
                    skipped_distance = _measure_distance(samples[skipped], previous_point, point)
                    distance = skipped_distance if skipped_distance > distance else distance
            match.max_error = distance if distance > match.max_error else match.max_error
            previous_point = point
        match.entry_sample, match.exit_sample = nearest[0], nearest[1]
        is_valid &= match.entry_side <= parameters[nearest[0]] <= parameters[nearest[1]]
        is_valid &= parameters[nearest[1]] < match.exit_side + 1
        match.error = math.sqrt(squared_error / prototype.probe_count) if is_valid else math.inf
