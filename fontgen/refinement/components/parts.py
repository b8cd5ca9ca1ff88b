"""The parts of the key glyphs, and their sizes and positions in new glyphs."""

from dataclasses import dataclass, field
from typing import NamedTuple

from fontTools.misc.transform import Offset

from fontgen.glyph import Component
from fontgen.names import get_glyph_name
from fontgen.outlines.editing import select_contours
from fontgen.outlines.outline import Outline
from fontgen.refinement.components.boundary import (
    Boundary,
    Box,
    Contours,
    SampledGlyph,
    sample_outline,
)
from fontgen.refinement.components.resizing import resize_outline

SIZE_STEP = 24
"""Parts grow and shrink by multiples of this, so that many glyphs share exactly one shape."""
_MAX_GROWTH_RATIO = 0.3
"""Of a part's size less one stroke width. Beyond it, diagonal strokes visibly change weight."""
_MAX_SIZE_ERROR = 30.0


class Placement(NamedTuple):
    """A part at its size and position in a new glyph."""

    component: Component
    boundary: Boundary

    def get_outline(self) -> Outline:
        return self.component.outline.transformed(Offset(*self.component.offset))


@dataclass(frozen=True, eq=False)
class KeyGlyph:
    char: str
    outline: Outline
    """Without overlaps."""
    samples: SampledGlyph
    shapes: dict[tuple[Contours, complex], tuple[Outline, Boundary]] = field(default_factory=dict)
    """A cache of resized parts. Threads that race on an entry compute equal values."""


class Part(NamedTuple):
    """Whole islands of a key glyph."""

    key: KeyGlyph
    contours: Contours

    def get_boundary(self) -> Boundary:
        return self.key.samples.get_boundary(self.contours)

    def predict_box(self, key_source_box: Box, new_source_box: Box) -> Box:
        """Return the part's box, changed as its counterpart's box changes in the source."""
        center, size = self.key.samples.get_box(self.contours)
        return Box(
            center + new_source_box.center - key_source_box.center,
            size + new_source_box.size - key_source_box.size,
        )

    def can_fill(self, box: Box) -> bool:
        """Return whether a permitted size of the part is near that of `box`."""
        size = self.key.samples.get_box(self.contours).size
        return abs(size + self._quantize_growth(size, box.size) - box.size) < _MAX_SIZE_ERROR

    def compute_placement(self, box: Box) -> Placement:
        """Return the part centered in `box`, at the permitted size that is nearest to it."""
        key, size = self.key, self.key.samples.get_box(self.contours).size
        growth = self._quantize_growth(size, box.size)
        if (self.contours, growth) not in key.shapes:
            drawn = select_contours(key.outline, self.contours)
            outline = resize_outline(drawn, self.get_boundary(), growth, key.samples.stroke_width)
            key.shapes[self.contours, growth] = outline, sample_outline(outline).get_boundary()
        outline, boundary = key.shapes[self.contours, growth]
        shift, size = box.center - boundary.box.center, size + growth
        offset = round(shift.real), round(shift.imag)
        indices = "_".join(map(str, self.contours))
        name = f"_part.{get_glyph_name(key.char)}.{indices}.{size.real:.0f}x{size.imag:.0f}"
        return Placement(Component(name, outline, offset), boundary.translate(complex(*offset)))

    def _quantize_growth(self, size: complex, requested_size: complex) -> complex:
        def quantize_length(length: float, requested_length: float) -> int:
            flexible_length = max(length - self.key.samples.stroke_width, 0)
            max_steps = int(_MAX_GROWTH_RATIO * flexible_length / SIZE_STEP)
            steps = round((requested_length - length) / SIZE_STEP)
            return SIZE_STEP * max(-max_steps, min(steps, max_steps))

        return complex(
            quantize_length(size.real, requested_size.real),
            quantize_length(size.imag, requested_size.imag),
        )
