"""A parametric style that is applied to outlines: terminals, contrast, fillets, facets and dots.

Moving the edges of a distance field rounds every corner, while these operations keep corners
sharp. Lengths are in stroke widths. Every default leaves the outline unchanged.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fontgen.outlines.polygons import (
    EDGE_LENGTH,
    MIN_CORNER_ANGLE,
    Floats,
    Polygon,
    compute_area,
    compute_turns,
    estimate_stroke_width,
    facet_curves,
    get_edges,
    get_next,
    get_previous,
    offset_edges,
    round_corners,
    subdivide_edges,
    to_unit,
)

DIRECTION_COUNT = 4
"""A stroke ends to the right, upwards, to the left or downwards."""
_MIN_TERMINALS_PER_CORNER = 0.24
_MAX_INSET = 0.36
"""Keeps the two sides of a stroke from crossing."""
_MAX_RADIUS_EXCESS, _MAX_CHAMFER_EXCESS = 1.3, 0.75
"""Of the outer radius over the inner one. At these, a corner loses an eighth of its width."""
_MAX_DOT_AREA = 3.5
_MAX_DOT_RADIUS = 130.0
"""In font units."""


@dataclass(frozen=True)
class TerminalStyle:
    swell: tuple[float, float] = (0.0, 0.0)
    """Outward offset of the stroke's two sides at its end."""
    reach: float = 3.0
    """Length of stroke over which the swell falls to zero."""
    profile: float = 1.0
    """Exponent of that fall: 1 gives a wedge, more a flare, and near 0 a slab."""
    cut: float = 0.0
    """Offset of one corner outwards and of the other inwards."""
    tip: float = 0.0
    """Outward offset of the middle of the end."""
    is_pointed: bool = False
    """Whether the tip is a triangle rather than a parabola."""


@dataclass(frozen=True)
class DotStyle:
    """A regular polygon that replaces each free-standing dot."""

    side_count: int = 24
    rotation: float = 0.0
    scale: float = 1.0
    """Relative to a polygon of the dot's area."""


@dataclass(frozen=True)
class OutlineStyle:
    terminals: tuple[TerminalStyle, ...] = (TerminalStyle(),) * DIRECTION_COUNT
    """By direction, counterclockwise from the right."""
    facet: float = 0.0
    """Maximum distance of a straight cut from the curve that it replaces."""
    max_facet_turn: float = 1.4
    """In radians. Hooks and bowls, which turn further than sweeps, stay curved."""
    offset: float = 0.0
    """Outward offset of every edge."""
    contrast: complex = 0j
    """Offset of the edges of the widest strokes, at twice the angle of their normal."""
    terminal_radius: float = 0.0
    outer_radius: float = 0.0
    inner_radius: float = 0.0
    is_chamfer: bool = False
    """Whether the three radii cut corners straight rather than round."""
    dot: DotStyle | None = None

    def restyle_glyph(self, polygons: list[Polygon]) -> list[Polygon]:
        stroke_width = estimate_stroke_width(polygons)
        return [self._restyle_polygon(polygon, stroke_width) for polygon in polygons]

    def _restyle_polygon(self, polygon: Polygon, stroke_width: float) -> Polygon:
        if self.dot and _is_dot(polygon, stroke_width):
            return _build_dot(polygon, self.dot)
        if self.facet:
            faceted = facet_curves(polygon, self.facet * stroke_width, self.max_facet_turn)
            polygon = faceted if len(faceted) > 2 else polygon
        polygon = subdivide_edges(polygon)
        turns = compute_turns(polygon)
        corners = np.flatnonzero(abs(turns) > MIN_CORNER_ANGLE)
        is_terminal = find_terminals(polygon, corners, turns, stroke_width)
        normals = -1j * to_unit(get_edges(polygon))
        offsets = stroke_width * (self.offset + (self.contrast.conjugate() * normals**2).real)
        offsets += self._compute_terminal_offsets(polygon, corners, is_terminal, stroke_width)
        polygon = offset_edges(polygon, offsets.clip(min=-_MAX_INSET * stroke_width))
        max_excess = _MAX_CHAMFER_EXCESS if self.is_chamfer else _MAX_RADIUS_EXCESS
        outer_radius = min(self.outer_radius, self.inner_radius + max_excess)
        radii = np.where(turns[corners] > 0, float(outer_radius), self.inner_radius)
        radii[is_terminal | get_previous(is_terminal)] = self.terminal_radius
        if radii.any():
            polygon = round_corners(polygon, corners, radii * stroke_width, self.is_chamfer)
        # Subdivision leaves many vertices on straight lines, which would slow rasterization.
        return polygon[abs(compute_turns(polygon)) > 1e-6]

    def _compute_terminal_offsets(
        self,
        polygon: Polygon,
        corners: NDArray[np.intp],
        is_terminal: NDArray[np.bool_],
        stroke_width: float,
    ) -> Floats:
        """Return an offset for each edge."""
        size = len(polygon)
        offsets, run_lengths = np.zeros(size), (get_next(corners) - corners - 1) % size + 1
        for index in np.flatnonzero(is_terminal).tolist():
            start, count = corners[index], run_lengths[index]
            cap = polygon[(start + count) % size] - polygon[start]
            terminal = self.terminals[round(np.angle(-1j * cap) / (np.pi / 2)) % DIRECTION_COUNT]
            steps = np.arange(count)
            across = (2 * steps + 1) / count - 1
            bulge = 0.5 - abs(across) ** (1 if terminal.is_pointed else 2)
            offsets[(start + steps) % size] += abs(cap) * (
                terminal.cut * across + terminal.tip * bulge
            )
            sides = (start - 1, -1, index - 1), (start + count, 1, (index + 1) % len(corners))
            for (first, direction, run), swell in zip(sides, terminal.swell, strict=True):
                if swell:
                    reach = min(terminal.reach * stroke_width / EDGE_LENGTH, run_lengths[run])
                    steps = np.arange(int(np.ceil(reach)))
                    falloff = (1 - steps / reach) ** terminal.profile
                    offsets[(first + direction * steps) % size] += abs(cap) * swell * falloff
        return offsets


def find_terminals(
    polygon: Polygon, corners: NDArray[np.intp], turns: Floats, stroke_width: float
) -> NDArray[np.bool_]:
    """Return which `corners` start a terminal: a short run to a second convex corner."""
    is_sharp = turns[corners] > 1
    spans = abs(get_edges(polygon[corners]))
    return is_sharp & get_next(is_sharp) & (spans > 1) & (spans < 1.5 * stroke_width)


def has_plain_terminals(glyphs: list[list[Polygon]]) -> bool:
    """Return whether the glyphs are of a sans with square ends, which takes any style."""
    terminal_count = convex_count = 0
    for polygons in glyphs:
        stroke_width = estimate_stroke_width(polygons)
        for polygon in polygons:
            turns = compute_turns(polygon)
            corners = np.flatnonzero(abs(turns) > MIN_CORNER_ANGLE)
            is_square = abs(turns[corners] - np.pi / 2) < 0.35
            is_terminal = find_terminals(polygon, corners, turns, stroke_width)
            terminal_count += int(np.count_nonzero(is_terminal & is_square & get_next(is_square)))
            convex_count += int(np.count_nonzero(turns[corners] > 0))
    return bool(terminal_count > _MIN_TERMINALS_PER_CORNER * convex_count)


def _is_dot(polygon: Polygon, stroke_width: float) -> bool:
    is_small = 0 < compute_area(polygon) < _MAX_DOT_AREA * stroke_width**2
    return is_small and abs(polygon - _get_center(polygon)).max() < _MAX_DOT_RADIUS


def _get_center(polygon: Polygon) -> complex:
    x, y = polygon.real, polygon.imag
    return complex(x.min() + x.max(), y.min() + y.max()) / 2


def _build_dot(polygon: Polygon, dot: DotStyle) -> Polygon:
    unit = np.exp(1j * (dot.rotation + 2 * np.pi * np.arange(dot.side_count) / dot.side_count))
    radius = dot.scale * (compute_area(polygon) / compute_area(unit)) ** 0.5
    return _get_center(polygon) + radius * unit
