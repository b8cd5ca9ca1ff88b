"""Everything that regularization learns from the key glyphs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fontTools.misc.transform import Transform

from fontgen.outlines.segments import HORIZONTAL, VERTICAL, Segments
from fontgen.refinement.regularization.axes import AxisStyle, estimate_slope, learn_axis_style
from fontgen.refinement.regularization.sidebearings import learn_x_limits

_MIN_SQUARE_FRACTION = 0.75


@dataclass(frozen=True)
class RegularityStyle:
    to_upright: Transform
    """The shear that makes the style's axes horizontal and vertical."""
    axes: Mapping[complex, AxisStyle]
    """The axes that the style follows, by the rotation that maps each onto the x axis."""
    x_limits: tuple[float, float]
    """The range of x that full-width glyphs stay within."""
    has_square_counters: bool


def learn_style(
    key_glyphs: Sequence[Segments], are_traced: bool, is_same_script: bool
) -> RegularityStyle:
    """Return the style of at least one key glyph.

    Straight hanzi do not imply that the shallow curves of kana, or the round counters of Latin
    letters, are noise. Unless `is_same_script`, the style therefore preserves both.
    """
    axes, slopes = {}, {HORIZONTAL: 0.0, VERTICAL: 0.0}
    for rotation in slopes:
        rotated = [glyph.rotated(rotation) for glyph in key_glyphs]
        slope = estimate_slope(rotated)
        upright = [glyph.transformed(Transform(1, -slope, 0, 1, 0, 0)) for glyph in rotated]
        if axis := learn_axis_style(upright, are_traced, is_same_script):
            axes[rotation], slopes[rotation] = axis, slope
    # Four key glyphs often have no slot along one of the axes.
    has_square_slots = any(a.square_slot_fraction >= _MIN_SQUARE_FRACTION for a in axes.values())
    return RegularityStyle(
        Transform(1, -slopes[HORIZONTAL], slopes[VERTICAL], 1, 0, 0),
        axes,
        learn_x_limits(key_glyphs),
        has_square_counters=is_same_script and len(axes) == 2 and has_square_slots,
    )
