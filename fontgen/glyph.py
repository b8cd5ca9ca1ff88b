"""A finished glyph, as the pipeline passes it to the checks, the font writers and the proof."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from fontTools.misc.transform import Transform

from fontgen.outlines.outline import Outline


@dataclass(frozen=True)
class Finding:
    """A possible defect that a check detected in a glyph."""

    kind: str
    """A stable machine-readable identifier, such as `broken-stroke`."""
    detail: str
    """A human-readable description."""
    severity: float
    """1 at the reporting threshold, and higher for a worse defect."""


@dataclass(frozen=True)
class Component:
    """One use of a shape that is reused from a key glyph. Coordinates are in font units."""

    name: str
    """A valid glyph name. In one run, components with equal names have equal outlines."""
    outline: Outline
    """Without overlaps, with the lower left corner of its bounds at about the origin."""
    offset: tuple[int, int]


@dataclass(frozen=True)
class Composition:
    """A glyph as an editor stores it. Its components may overlap each other, but not `contours`."""

    components: tuple[Component, ...]
    contours: Outline


@dataclass(frozen=True)
class Glyph:
    char: str
    outline: Outline
    """In font units. Empty for a space."""
    advance: int
    """The advance width in font units."""
    origin: Literal["generated", "retried", "drawn", "copied"] = "generated"
    """How the outline was produced: `generated` by the model, `retried` with more conservative
    settings, `drawn` by the user and traced from the image, or `copied` from a font."""
    findings: tuple[Finding, ...] = ()
    composition: Composition | None = None
    """If the glyph reuses shapes, the components and contours whose union is `outline`."""

    def transformed(self, transform: Transform) -> Self:
        """Return a copy with `transform` applied to everything except `advance`."""
        composition, linear = self.composition, Transform(*transform[:4])
        if composition:
            components = []
            for component in composition.components:
                x, y = transform.transformPoint(component.offset)
                outline = component.outline.transformed(linear)
                components.append(Component(component.name, outline, (round(x), round(y))))
            composition = Composition(
                tuple(components), composition.contours.transformed(transform)
            )
        return replace(self, outline=self.outline.transformed(transform), composition=composition)
