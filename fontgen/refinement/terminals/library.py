"""The designer's terminals, serifs, hooks and corners, for splicing into traced outlines."""

from collections.abc import Sequence

import numpy as np

from fontgen.em import EM
from fontgen.glyph import Finding
from fontgen.outlines.crossings import find_crossings
from fontgen.outlines.editing import concatenate_outlines, remove_overlaps
from fontgen.outlines.geometry import to_complex
from fontgen.outlines.outline import Outline
from fontgen.refinement.terminals.matching import FeatureMatcher
from fontgen.refinement.terminals.prototypes import build_prototypes
from fontgen.refinement.terminals.sampling import (
    MAX_SMOOTH_SLOPE,
    Records,
    SampledOutline,
    sample_outline,
)
from fontgen.refinement.terminals.splicing import select_disjoint_matches, splice_matches
from fontgen.refinement.terminals.stem_ends import StemEndChecker

_MAX_KEY_GLYPHS = 300
"""More key glyphs add construction time, but hardly any frequent shapes."""
_EXACT_CLUSTER_RADIUS, _TRACED_CLUSTER_RADIUS = 2.5, 3.5
"""In font units. Tracing adds noise to the copies of one shape."""
_TRACED_SMOOTH_SLOPE = 0.45
"""A corner under 24° in a traced key glyph is an artifact, and is smooth in its copies."""
_MAX_ATTEMPTS = 4

_Conflict = tuple[int, complex]
"""The index of a contour, and a point where it is invalid."""


class TerminalLibrary:
    """The features of `key_outlines`, which are traced from images if `are_traced`. Thread-safe."""

    def __init__(self, key_outlines: Sequence[Outline], are_traced: bool) -> None:
        key_count = min(len(key_outlines), _MAX_KEY_GLYPHS)
        keys = (key_outlines[i * len(key_outlines) // key_count] for i in range(key_count))
        slope = _TRACED_SMOOTH_SLOPE if are_traced else MAX_SMOOTH_SLOPE
        radius = _TRACED_CLUSTER_RADIUS if are_traced else _EXACT_CLUSTER_RADIUS
        outlines = [sample_outline(key, slope) for key in map(remove_overlaps, keys) if key]
        self._prototypes = build_prototypes(outlines, radius)
        self._matcher = FeatureMatcher(self._prototypes, len(outlines))
        self._checker = StemEndChecker(outlines)

    def splice(self, traced: Outline, reused: Outline) -> Outline:
        """Return `traced` with the designer's segments in place of the features that they match.

        No splice makes the result intersect itself or `reused`, the glyph's other contours, or
        extends it past a side of the em box.
        """
        outline = sample_outline(traced)
        matches = select_disjoint_matches(outline, self._matcher.find_matches(outline))
        for _ in range(_MAX_ATTEMPTS):
            if not len(matches):
                break
            spliced = splice_matches(outline, self._prototypes, matches)
            conflicts = find_crossings(concatenate_outlines([spliced, reused]))
            conflicts += _find_new_overhangs(traced, spliced)
            if not (conflicting := _find_nearest_matches(outline, matches, conflicts)):
                return spliced
            matches = np.delete(matches, conflicting)
        return traced

    def detect_odd_terminal(self, outline: Outline) -> Finding | None:
        """Return a finding if a horizontal or vertical stem of `outline` ends in an unknown shape.

        Ends are only checked in the directions in which the key glyphs are consistent.
        """
        return self._checker.detect_odd_terminal(sample_outline(outline)) if self._checker else None


def _find_new_overhangs(traced: Outline, spliced: Outline) -> list[_Conflict]:
    """Return the nodes of `spliced` beyond a side of the em box that `traced` does not pass."""
    traced_xs, xs = traced.points[traced.on_curve, 0], spliced.points[:, 0]
    is_outside = ((xs < 0) & (traced_xs.min() >= 0)) | ((xs > EM) & (traced_xs.max() <= EM))
    indices = np.flatnonzero(is_outside & spliced.on_curve)
    contours = spliced.ends.searchsorted(indices, "right")
    return list(zip(contours.tolist(), to_complex(spliced.points[indices]).tolist(), strict=True))


def _find_nearest_matches(
    outline: SampledOutline, matches: Records, conflicts: list[_Conflict]
) -> list[int]:
    """Return, for each of `conflicts` on a contour that has matches, the nearest one's index."""
    nearest = []
    for contour, point in conflicts:
        indices = np.flatnonzero(matches["contour"] == contour)
        distances = [
            abs(outline.samples[match["entry_sample"] : match["exit_sample"] + 1] - point).min()
            for match in matches[indices]
        ]
        if distances:
            nearest.append(int(indices[np.argmin(distances)]))
    return nearest
