"""Prototypes: one of the designer's features for each cluster of similar ones.

A prototype's *core* is the designer's segments from its entry node to its exit node; a sharp corner
has one node and no segments. Its *sides* are the edges before and after the core, which are matched
but not copied. Lengths are in font units.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from fontgen.refinement.terminals.features import DESCRIPTOR_POINT_COUNT, MARGIN, find_features
from fontgen.refinement.terminals.sampling import SEGMENT_DTYPE, Records, SampledOutline

MAX_PROTOTYPES = 1200
_SIDE_SAMPLES = 5
"""The minimum length of each side."""
_PROBE_INTERVAL = 2.5
"""In samples."""
_MAX_CORE_EXTENSION = 12
"""A core extends by at most this many samples beyond its bends to reach a node."""
_MIN_SMOOTH_BEND_ANGLE = 1.0
"""In radians."""
_REPRESENTATIVE_CANDIDATE_COUNT = 8
_MAX_AXIS_SLOPE, _MIN_AXIS_LINE_LENGTH = 0.02, 20
_MIN_STRETCH_WIDTH = 10

PROTOTYPE_DTYPE = np.dtype(
    [
        # Ranges of `Prototypes.segments` and `Prototypes.probes`.
        ("first_segment", np.int64),
        ("segment_count", np.int64),
        ("first_probe", np.int64),
        ("probe_count", np.int64),
        # The size of the cluster.
        ("support", np.int64),
        # The feature's center, in the key glyph's coordinates as all other points are.
        ("center", np.complex128),
        ("entry_node", np.complex128),
        ("exit_node", np.complex128),
        # The unit tangents of the sides at those nodes.
        ("entry_tangent", np.complex128),
        ("exit_tangent", np.complex128),
        # The unit normal of opposite sides, along which a stroke end stretches to the width of the
        # stroke, and that width, which is signed. The normal is zero for other features.
        ("normal", np.complex128),
        ("width", np.float64),
        # The vector of the core's longest line, or zero.
        ("longest_line", np.complex128),
        ("is_exit_smooth", np.bool_),
        # Whether the sides are lines.
        ("is_entry_straight", np.bool_),
        ("is_exit_straight", np.bool_),
        # False if the core or a side has an axis-aligned line.
        ("can_rotate", np.bool_),
    ],
    align=True,
)
_PROBE_DTYPE = np.dtype(
    # `fraction` is 0 at the feature's first sample and 1 at its last.
    [("point", np.complex128), ("fraction", np.float64)]
)


class Prototypes(NamedTuple):
    records: Records
    """In descending order of support."""
    segments: Records
    probes: Records
    """For each prototype, its entry and exit nodes, then points along its sides and its core."""
    descriptors: NDArray[np.complex64]
    square_end_counts: NDArray[np.int64]
    """How many of all the features have each `square_end_direction`, from 0 to 7."""


class _Core(NamedTuple):
    outline: SampledOutline
    feature: np.void
    entry: int
    """The index of the segment that starts at the entry node."""
    exit: int
    """The index of the segment that starts at the exit node."""


def build_prototypes(outlines: Sequence[SampledOutline], radius: float) -> Prototypes:
    """Cluster the features of `outlines` within the RMS distance `radius` of their descriptors."""
    features = [find_features(outline) for outline in outlines]
    descriptors = np.concatenate(
        [np.empty((0, DESCRIPTOR_POINT_COUNT), np.complex64), *(f.descriptors for f in features)]
    )
    owners = [(o, record) for o, f in zip(outlines, features, strict=True) for record in f.records]
    clusters = sorted(_cluster_descriptors(descriptors, radius), key=len, reverse=True)
    records = np.zeros(min(len(clusters), MAX_PROTOTYPES), PROTOTYPE_DTYPE)
    indices: list[int] = []
    segments, probes = [np.empty(0, SEGMENT_DTYPE)], [np.empty(0, _PROBE_DTYPE)]
    for members in clusters[:MAX_PROTOTYPES]:
        # Of the most central members, the one with the fewest nodes has the least tracing noise.
        central = members[: min(_REPRESENTATIVE_CANDIDATE_COUNT, len(members) // 2 + 2)]
        cores = [(i, core) for i in central if (core := _select_core(*owners[i]))]
        if not cores:
            continue
        index, core = min(cores, key=lambda item: item[1].exit - item[1].entry)
        segments.append(core.outline.segments[core.entry : core.exit])
        probes.append(_sample_probes(core))
        _fill_prototype(records[len(indices)], core, probes[-1], len(members))
        indices.append(index)
    records = records[: len(indices)]
    records["first_segment"] = records["segment_count"].cumsum() - records["segment_count"]
    records["first_probe"] = records["probe_count"].cumsum() - records["probe_count"]
    return Prototypes(
        records,
        np.concatenate(segments, dtype=SEGMENT_DTYPE),
        np.concatenate(probes, dtype=_PROBE_DTYPE),
        descriptors[indices],
        np.bincount([record["square_end_direction"] + 1 for _, record in owners], minlength=9)[1:],
    )


def _cluster_descriptors(descriptors: NDArray[np.complex64], radius: float) -> Iterator[list[int]]:
    """Yield the indices of each cluster's members, from the most central one outwards."""
    if not len(descriptors):
        return
    vectors = descriptors.view(np.float32) / np.sqrt(DESCRIPTOR_POINT_COUNT)
    tree, is_assigned = KDTree(vectors), np.zeros(len(vectors), np.bool_)
    # Dense regions are clustered first, so that an outlier does not split a frequent shape. The
    # density is that of a grid over the first, middle and last points.
    cells = np.round(vectors[:, [0, 1, 8, 9, -2, -1]] * 2 / radius) @ 257.0 ** np.arange(6)
    _, cell_indices, cell_sizes = np.unique(cells, return_inverse=True, return_counts=True)
    seeds = (i for i in np.argsort(-cell_sizes[cell_indices], kind="stable") if not is_assigned[i])
    for _, seed in zip(range(2 * MAX_PROTOTYPES), seeds, strict=False):
        members = np.array(tree.query_ball_point(vectors[seed], radius, return_sorted=True))
        members = members[~is_assigned[members]]
        is_assigned[members] = True
        deviations = np.square(vectors[members] - vectors[members].mean(0)).sum(1)
        yield members[deviations.argsort(kind="stable")].tolist()


def _select_core(outline: SampledOutline, feature: np.void) -> _Core | None:
    """Return the segments that cover the bends of `feature`, or None if no nodes delimit them."""
    contour = outline.contours[feature["contour"]]
    offset, count = contour["segment"] - contour["segment_count"], 3 * contour["segment_count"]
    segments = outline.segments[offset : offset + count]
    positions = segments["position"]
    start, end = feature["first"] + MARGIN, feature["last"] - MARGIN
    entry = int(positions.searchsorted(start - 1))
    exit_ = int(positions.searchsorted(end + 1)) - 1
    if not 1 < entry <= exit_ + 1 < count:
        return None
    # A bend starts about three samples before a corner. It can also start inside a curve.
    if positions[entry] > start + 4 and positions[entry - 1] > start - _MAX_CORE_EXTENSION:
        entry -= 1
    if positions[exit_] < end - 4 and positions[exit_ + 1] < end + _MAX_CORE_EXTENSION:
        exit_ += 1
    # A line that continues a side smoothly would meet a traced line at a slight angle.
    while entry < exit_ and segments["is_line"][entry] and segments["is_smooth"][entry]:
        entry += 1
    while entry < exit_ and segments["is_line"][exit_ - 1] and segments["is_smooth"][exit_]:
        exit_ -= 1
    is_open = positions[exit_] - positions[entry] < contour["sample_count"] - _SIDE_SAMPLES
    is_corner = entry == exit_ and not segments["is_smooth"][entry]
    # A slight smooth bend is part of a long curve, and a splice would only add nodes to it.
    is_slight = feature["bend_count"] == 1 and abs(feature["angle"]) < _MIN_SMOOTH_BEND_ANGLE
    is_curve = is_slight and segments["is_smooth"][entry : exit_ + 1].all()
    if is_open and not is_curve and (entry < exit_ or is_corner):
        return _Core(outline, feature, offset + entry, offset + exit_)
    return None


def _sample_probes(core: _Core) -> Records:
    outline, first, last = core.outline, core.feature["first"], core.feature["last"]
    nodes = outline.segments[[core.entry, core.exit]]
    contour = outline.contours[core.feature["contour"]]
    start = min(first, int(nodes["position"][0]) - _SIDE_SAMPLES + 1)
    end = max(last, int(nodes["position"][1]) + _SIDE_SAMPLES)
    end = min(end, contour["sample"] + 2 * contour["sample_count"] - 1)
    indices = np.linspace(start, end, int((end - start) / _PROBE_INTERVAL) + 2).round().astype(int)
    probes = np.empty(len(indices) + 2, _PROBE_DTYPE)
    probes["point"] = np.concatenate([nodes["p0"], outline.samples[indices]])
    probes["fraction"] = (np.concatenate([nodes["position"], indices]) - first) / (last - first)
    return probes


def _fill_prototype(prototype: np.void, core: _Core, probes: Records, support: int) -> None:
    """Set every field of `prototype` but the start indices of its ranges."""
    segments = core.outline.segments[core.entry - 1 : core.exit + 1]
    entry_side, exit_side = segments[0], segments[-1]
    prototype["segment_count"], prototype["probe_count"] = len(segments) - 2, len(probes)
    prototype["support"], prototype["center"] = support, core.feature["center"]
    prototype["entry_node"], prototype["exit_node"] = entry_side["p3"], exit_side["p0"]
    prototype["entry_tangent"] = _normalize_vector(
        entry_side["p3"] - entry_side["p2"] or entry_side["p3"] - entry_side["p1"]
    )
    prototype["exit_tangent"] = _normalize_vector(
        exit_side["p1"] - exit_side["p0"] or exit_side["p2"] - exit_side["p0"]
    )
    prototype["is_exit_smooth"] = exit_side["is_smooth"]
    prototype["normal"], prototype["width"] = _measure_width(probes["point"].tolist())
    prototype["is_entry_straight"] = entry_side["is_line"]
    prototype["is_exit_straight"] = exit_side["is_line"]
    lines = ((segments["p3"] - segments["p0"]) * segments["is_line"]).tolist()
    prototype["longest_line"] = max(lines[1:-1], key=abs, default=0)
    prototype["can_rotate"] = not any(
        abs(chord) >= _MIN_AXIS_LINE_LENGTH
        and min(abs(chord.real), abs(chord.imag)) <= _MAX_AXIS_SLOPE * abs(chord)
        for chord in lines
    )


def _measure_width(probes: list[complex]) -> tuple[complex, float]:
    """Return the `normal` and `width` of the prototype that has `probes`."""
    entry_node, exit_node, *points = probes
    direction_in = _normalize_vector(points[1] - points[0])
    direction_out = _normalize_vector(points[-1] - points[-2])
    if (direction_in * direction_out.conjugate()).real > -0.82:  # Over 35° from opposite.
        return 0j, 1.0
    normal = 1j * (direction_in - direction_out)
    if min(abs(normal.real), abs(normal.imag)) < 0.25 * abs(normal):
        # Stretching along an axis keeps horizontal and vertical lines and handles on their axes.
        normal = normal.real if abs(normal.real) > abs(normal.imag) else 1j * normal.imag
    normal = _normalize_vector(normal)
    width = ((exit_node - entry_node) / normal).real
    return (normal, width) if abs(width) >= _MIN_STRETCH_WIDTH else (0j, 1.0)


def _normalize_vector(vector: complex) -> complex:
    """Return `vector` at unit length, or zero. `geometry.normalize` is only for compiled code."""
    return vector / (abs(vector) or 1)
