"""An outline as an array of segments, which is easier to edit than its flat list of points."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from fontTools.misc.transform import Transform
from numpy.typing import NDArray

from fontgen.outlines.geometry import Points, to_complex
from fontgen.outlines.outline import Outline

Contour = tuple[Points, NDArray[np.bool_]]
"""The `controls` and `is_line` of one contour's segments."""

HORIZONTAL, VERTICAL = 1 + 0j, -1j
"""Arguments of `Segments.rotated` that map each axis onto the x axis."""
CHORD_COUNT = 4
"""Number of chords that approximate a segment in `Segments.sample`."""
_T = np.linspace(0, 1, CHORD_COUNT + 1)
_BERNSTEIN_BASIS = np.array(
    [(1 - _T) ** 3, 3 * _T * (1 - _T) ** 2, 3 * _T**2 * (1 - _T), _T**3], np.complex128
)
_LINE_PARAMETERS = np.linspace(0, 1, 4)


@dataclass(frozen=True, eq=False)
class Segments:
    """The lines and curves of closed contours. Points are complex numbers, x + iy."""

    controls: Points
    """Shape (N, 4): the cubic control points. Those of a line are evenly spaced."""
    is_line: NDArray[np.bool_]
    ends: NDArray[np.int64]
    """For each contour, the exclusive end index of its segments."""
    next_indices: NDArray[np.int64]
    previous_indices: NDArray[np.int64]

    @classmethod
    def from_outline(cls, outline: Outline) -> Self:
        points, starts = to_complex(outline.points), outline.on_curve.nonzero()[0]
        is_line = outline.on_curve.take(starts + 1, mode="wrap")
        handles = points[~outline.on_curve].reshape(-1, 2)
        return cls._from_nodes(points[starts], handles, is_line, starts.searchsorted(outline.ends))

    @classmethod
    def _from_nodes(
        cls, nodes: Points, handles: Points, is_line: NDArray[np.bool_], ends: NDArray[np.int64]
    ) -> Self:
        """`nodes` has the start of each segment, and `handles` two points for each curve."""
        next_indices, previous_indices = np.arange(1, len(nodes) + 1), np.arange(-1, len(nodes) - 1)
        starts = [0, *ends.tolist()][:-1]
        next_indices[ends - 1], previous_indices[starts] = starts, ends - 1
        controls = nodes[:, None] + (nodes[next_indices] - nodes)[:, None] * _LINE_PARAMETERS
        controls[~is_line, 1:3] = handles
        return cls(controls, is_line, ends, next_indices, previous_indices)

    def select(self, is_kept: NDArray[np.bool_]) -> Self:
        """Return the segments where `is_kept`, each ending at the start of its new successor."""
        return self._from_nodes(
            self.controls[is_kept, 0],
            self.controls[is_kept & ~self.is_line, 1:3],
            self.is_line[is_kept],
            is_kept.cumsum()[self.ends - 1],
        )

    def get_contour(self, index: int) -> Contour:
        segment_range = slice(self.ends[index - 1] if index else 0, self.ends[index])
        return self.controls[segment_range], self.is_line[segment_range]

    def replace_contours(self, contours_by_index: Mapping[int, Contour]) -> Self:
        if not contours_by_index:
            return self
        contours = [contours_by_index.get(k) or self.get_contour(k) for k in range(len(self.ends))]
        controls, is_line = map(np.concatenate, zip(*contours, strict=True))
        ends = np.cumsum([len(contour[0]) for contour in contours])
        return self._from_nodes(controls[:, 0], controls[~is_line, 1:3], is_line, ends)

    def to_outline(self, contour_count: int) -> Outline:
        """Return the first `contour_count` contours, with on-curve points rounded to integers.

        Each handle moves with its on-curve point, which preserves the tangent.
        """
        ends = self.ends[:contour_count]
        points = self.controls[: ends[-1], :3].copy()
        nodes = points[:, 0].round()
        rounding = nodes - points[:, 0]
        points[:, 0] = nodes
        points[:, 1] += rounding
        points[:, 2] += rounding[self.next_indices[: ends[-1]]]
        is_point = np.ones(points.shape, np.bool_)
        is_point[self.is_line[: ends[-1]], 1:] = False
        return Outline(
            points[is_point].view(np.float64).reshape(-1, 2),
            is_point.nonzero()[1] == 0,
            is_point.cumsum()[3 * ends - 1],
        )

    @property
    def chords(self) -> Points:
        """The vector from the start to the end of each segment."""
        return self.controls[:, 3] - self.controls[:, 0]

    @property
    def turns(self) -> NDArray[np.float64]:
        """The angle from the first to the last tangent of each segment, positive to the left."""
        p0, p1, p2, p3 = self.controls.T
        return np.angle((p3 - p2) * (p1 - p0).conj())

    def rotated(self, direction: complex) -> Self:
        """Return a copy that is rotated by the angle of the unit vector `direction`."""
        return replace(self, controls=self.controls * direction)

    def transformed(self, transform: Transform) -> Self:
        xx, xy, yx, yy, dx, dy = transform
        x, y = self.controls.real, self.controls.imag
        return replace(self, controls=x * complex(xx, xy) + y * complex(yx, yy) + complex(dx, dy))

    def sample(self) -> Points:
        """Return points on every segment, ends included: (N, CHORD_COUNT + 1)."""
        return self.controls.dot(_BERNSTEIN_BASIS)
