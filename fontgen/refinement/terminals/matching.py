"""Selection of prototypes for the features of a traced outline. Lengths are in font units.

A nearest-neighbor search of descriptors proposes candidates, and alignment measures their errors.
Both prefer the designer's frequent shapes, so that noise does not select a rare one.
"""

import numpy as np
from numpy.typing import NDArray

from fontgen.outlines.geometry import Points
from fontgen.refinement.terminals.alignment import MATCH_DTYPE, align_matches
from fontgen.refinement.terminals.features import (
    DESCRIPTOR_POINT_COUNT,
    MARGIN,
    Features,
    find_features,
)
from fontgen.refinement.terminals.prototypes import MAX_PROTOTYPES, Prototypes
from fontgen.refinement.terminals.sampling import SAMPLE_SPACING, Records, SampledOutline

_ROTATIONS = (-0.25, 0.25, -0.5, 0.5)
"""In radians. A few key glyphs have each diagonal terminal in only a few directions."""
_CANDIDATE_COUNT = 3
_OVERLAP_MARGIN = 2 * MARGIN
"""In samples. Features that overlap by less share only their margins."""
_MIN_SQUARE_END_FREQUENCY = 0.2
"""Per key glyph. Above it, the style has square stem ends in that direction."""

# The search cost is the mean squared distance between descriptors, plus these terms.
_SEARCH_SUPPORT_COST = -4.0
"""Times the logarithm of the support."""
_SEARCH_ROTATION_COST = 200.0
"""Times the squared sine of the rotation."""
_MAX_SEARCH_COST = 400.0
_MAX_SEARCH_COST_MARGIN = 60.0
"""Between a feature's best candidate and the others."""

# The alignment cost is the RMS error, plus these terms.
_SUPPORT_COST = -0.3
"""Times the logarithm of the support."""
_SEGMENT_COST = 0.05
_STRETCH_COST = 0.06
_ROTATION_COST = 6.0
"""Times the sine of the rotation."""
_AXIS_MISMATCH_COST = 1.0
"""For each axis-aligned traced side, if the prototype comes from a diagonal stroke."""
_MAX_COST = 8.0
"""A match is ranked by its length times the amount by which its cost is below this."""

# Limits on the RMS error.
_RARE_TOLERANCE, _FREQUENT_TOLERANCE = 4.0, 9.0
"""A frequent prototype occurs once in three key glyphs, or more often."""
_BASE_TOLERANCE, _TOLERANCE_PER_LENGTH = 3.5, 0.04
"""Any two small features are near each other."""
_JUNCTION_TOLERANCE = 3.0
"""For several bends that are not convex overall, whose spacing is not a matter of style."""
_MAX_ERROR_RATIO = 3.0
"""The limit on the maximum error, as a multiple of the limit on the RMS error."""

_MIN_OFF_AXIS_LENGTH, _MAX_OFF_AXIS_SLOPE = 80.0, 0.06
"""No splice adds a line this long that is this near to an axis without being on it."""


class FeatureMatcher:
    """Matches features with `prototypes`, which come from `key_count` glyphs."""

    def __init__(self, prototypes: Prototypes, key_count: int) -> None:
        self._prototypes, records = prototypes, prototypes.records
        log_support = np.log(records["support"])
        self._prior_costs = _SUPPORT_COST * log_support + _SEGMENT_COST * records["segment_count"]
        # The discount keeps a shape that occurs once in a few key glyphs from counting as frequent.
        frequencies = 3 * (records["support"] - 0.7) / max(key_count, 1)
        self._tolerances = np.interp(
            np.sqrt(frequencies), (0, 1), (_RARE_TOLERANCE, _FREQUENT_TOLERANCE)
        )
        self._square_directions = np.flatnonzero(
            prototypes.square_end_counts > _MIN_SQUARE_END_FREQUENCY * key_count
        )
        self._max_probe_count = records["probe_count"].max(initial=0)

        # The search index holds every prototype, then rotated copies while it has capacity.
        rotatable = np.flatnonzero(records["can_rotate"])
        indices = np.r_[np.arange(len(records)), np.repeat(rotatable, len(_ROTATIONS))]
        angles = np.r_[np.zeros(len(records)), np.tile(_ROTATIONS, len(rotatable))]
        self._indices = indices[:MAX_PROTOTYPES]
        self._rotations = np.exp(1j * angles[:MAX_PROTOTYPES])
        vectors = (prototypes.descriptors[self._indices] * self._rotations[:, None]).view(
            np.float64
        )
        biases = np.square(vectors).sum(1) / DESCRIPTOR_POINT_COUNT
        biases += _SEARCH_SUPPORT_COST * log_support[self._indices]
        biases += _SEARCH_ROTATION_COST * self._rotations.imag**2
        # One product with the query (descriptor, 1, squared norm) gives all of its search costs.
        self._search_matrix = np.vstack(
            [-2 / DESCRIPTOR_POINT_COUNT * vectors.T, biases, np.ones_like(biases)],
            dtype=np.float32,
        )

    def find_matches(self, outline: SampledOutline) -> Records:
        """Return the matches within tolerance, best first. They may overlap."""
        features = self._exclude_square_ends(find_features(outline), outline.contours)
        if not len(features.records) or not len(self._indices):
            return np.empty(0, MATCH_DTYPE)
        matches = self._search_candidates(features)
        align_matches(
            *outline,
            features.records,
            self._prototypes.records,
            self._prototypes.probes,
            matches,
            np.empty(self._max_probe_count, np.int64),
            np.empty((4, 5)),
        )
        return matches[self._rank_matches(matches, features.records[matches["feature"]])]

    def _exclude_square_ends(self, features: Features, contours: Records) -> Features:
        """Drop the features that overlap a square stem end, if the designer draws such ends.

        They are already exact, at widths that no prototype may have.
        """
        records = features.records
        ends = records[(records["square_end_direction"][:, None] == self._square_directions).any(1)]
        ends, periods = ends[:, None], contours["sample_count"][records["contour"]]
        # From the start of a feature's bends to the end of a square end's, modulo the period.
        offsets = (ends["last"] - records["first"] - _OVERLAP_MARGIN) % periods
        spans = ends["last"] - ends["first"] + records["last"] - records["first"]
        is_overlapping = offsets < spans - 2 * _OVERLAP_MARGIN
        is_kept = ~(is_overlapping & (ends["contour"] == records["contour"])).any(0)
        return Features(records[is_kept], features.descriptors[is_kept])

    def _search_candidates(self, features: Features) -> Records:
        vectors = features.descriptors.view(np.float32)
        queries = np.ones((len(vectors), len(self._search_matrix)), np.float32)
        queries[:, :-2], queries[:, -1] = (
            vectors,
            np.square(vectors).sum(1) / DESCRIPTOR_POINT_COUNT,
        )
        all_costs, rows = queries @ self._search_matrix, np.arange(len(vectors))
        columns = np.empty((_CANDIDATE_COUNT, len(rows)), np.int64)
        costs = np.empty(columns.shape)
        for rank in range(_CANDIDATE_COUNT):
            columns[rank] = all_costs.argmin(1)
            costs[rank], all_costs[rows, columns[rank]] = all_costs[rows, columns[rank]], np.inf
        is_candidate = costs < np.minimum(costs[0] + _MAX_SEARCH_COST_MARGIN, _MAX_SEARCH_COST)
        # A sharp corner needs no splice if the designer's is sharp too.
        has_core = self._prototypes.records["segment_count"][self._indices[columns[0]]] > 0
        is_candidate &= has_core | ~features.records["is_sharp_corner"]
        selected = columns[is_candidate]
        matches = np.zeros(len(selected), MATCH_DTYPE)
        matches["feature"], matches["prototype"] = (
            is_candidate.nonzero()[1],
            self._indices[selected],
        )
        matches["rotation"] = self._rotations[selected]
        return matches

    def _rank_matches(self, matches: Records, features: Records) -> NDArray[np.int64]:
        """Return the indices of the acceptable `matches`, whose features are `features`."""
        indices, errors = matches["prototype"], matches["error"]
        lengths = (features["last"] - features["first"]) * SAMPLE_SPACING
        tolerances = np.minimum(
            self._tolerances[indices], _BASE_TOLERANCE + _TOLERANCE_PER_LENGTH * lengths
        )
        tolerances[(features["bend_count"] > 1) & (features["angle"] < 1)] = _JUNCTION_TOLERANCE
        is_accepted = (errors < tolerances) & (matches["max_error"] < _MAX_ERROR_RATIO * tolerances)
        is_accepted &= ~_is_off_axis(
            self._prototypes.records["longest_line"][indices] * matches["rotation"]
        )
        is_diagonal = self._prototypes.records["can_rotate"][indices]
        costs = (
            errors
            + self._prior_costs[indices]
            + _STRETCH_COST * abs(matches["stretch"])
            + _ROTATION_COST * abs(matches["rotation"].imag)
            + _AXIS_MISMATCH_COST * matches["axis_side_count"] * is_diagonal
        )
        # The factor `lengths` ranks a whole serif above each of its corners.
        order = np.argsort(lengths * (costs - _MAX_COST), kind="stable")
        return order[is_accepted[order]]


def _is_off_axis(lines: Points) -> NDArray[np.bool_]:
    deviations, lengths = np.minimum(abs(lines.real), abs(lines.imag)), abs(lines)
    is_near_axis = (deviations > 1e-3) & (deviations < _MAX_OFF_AXIS_SLOPE * lengths)
    return is_near_axis & (lengths > _MIN_OFF_AXIS_LENGTH)
