"""A glyph's contours as arrays, so that thousands of glyphs need few Python objects."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from fontTools.misc.transform import Transform
from fontTools.pens.basePen import BasePen
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Outline:
    """Closed contours of lines and cubic Bézier curves.

    Coordinates are in font units, with y up. Outer contours run counterclockwise, as in CFF and
    UFO. Each contour starts with an on-curve point and does not repeat it. Off-curve points come in
    pairs.
    """

    points: NDArray[np.float64]
    """Shape (N, 2)."""
    on_curve: NDArray[np.bool_]
    """Shape (N,)."""
    ends: NDArray[np.int64]
    """For each contour, the exclusive end index of its points."""

    def __bool__(self) -> bool:
        return len(self.ends) > 0

    def transformed(self, transform: Transform) -> "Outline":
        """Return a copy with `transform` applied to every point."""
        xx, xy, yx, yy, dx, dy = transform
        return Outline(self.points @ [[xx, xy], [yx, yy]] + (dx, dy), self.on_curve, self.ends)

    def sample_segments(self, chord_count: int) -> NDArray[np.float64]:
        """Return points on every segment, ends included: (segment count, chord_count + 1, 2)."""
        next_indices = np.arange(1, len(self.points) + 1)
        next_indices[self.ends - 1] = [0, *self.ends[:-1]]
        first = np.flatnonzero(self.on_curve)
        second, third = next_indices[first], next_indices[next_indices[first]]
        line, cubic = [first, first, second, second], [first, second, third, next_indices[third]]
        controls = self.points[np.where(self.on_curve[second], line, cubic)]
        t = np.linspace(0, 1, chord_count + 1)
        basis = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]
        return np.einsum("ct,csx->stx", basis, controls)

    def draw(self, pen: Any) -> None:
        """Draw the contours with a fontTools segment pen."""
        points, on_curve = [tuple(p) for p in self.points.tolist()], self.on_curve.tolist()
        start = 0
        for end in self.ends.tolist():
            pen.moveTo(points[start])
            index = start + 1
            while index < end:
                if on_curve[index]:
                    pen.lineTo(points[index])
                    index += 1
                else:
                    pen.curveTo(
                        points[index],
                        points[index + 1],
                        points[index + 2 if index + 2 < end else start],
                    )
                    index += 3
            pen.closePath()
            start = end

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty((0, 2)), np.empty(0, np.bool_), np.empty(0, np.int64))


class OutlinePen(BasePen):
    """A pen that records an `Outline`. Quadratic curves are degree-elevated to cubics."""

    def __init__(self, glyph_set: Any = None) -> None:
        super().__init__(glyph_set)
        self._points: list[tuple[float, float]] = []
        self._on_curve: list[bool] = []
        self._ends: list[int] = []

    def _moveTo(self, point: tuple[float, float]) -> None:
        self._lineTo(point)

    def _lineTo(self, point: tuple[float, float]) -> None:
        self._points.append(point)
        self._on_curve.append(True)

    def _curveToOne(self, *points: tuple[float, float]) -> None:
        self._points += points
        self._on_curve += False, False, True

    def _closePath(self) -> None:
        start = self._ends[-1] if self._ends else 0
        if self._points[-1] == self._points[start]:
            del self._points[-1], self._on_curve[-1]
        if len(self._points) > start:
            self._ends.append(len(self._points))

    _endPath = _closePath

    def to_outline(self) -> Outline:
        return Outline(
            np.array(self._points, np.float64).reshape(-1, 2),
            np.array(self._on_curve, np.bool_),
            np.array(self._ends, np.int64),
        )
