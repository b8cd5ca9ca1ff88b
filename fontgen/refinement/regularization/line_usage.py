"""Whether a style is drawn with straight lines at all."""

from collections.abc import Sequence

from fontgen.outlines.outline import Outline
from fontgen.outlines.segments import Segments

_MIN_LINE_LENGTH = 80.0
"""In font units."""
_MIN_LINE_FRACTION = 0.1
"""Of the outline length. Brush faces have under 0.1, and pen and text faces over 0.4."""
_MAX_GLYPH_COUNT = 100


def has_long_lines(key_outlines: Sequence[Outline]) -> bool:
    glyphs = [Segments.from_outline(outline) for outline in key_outlines[:_MAX_GLYPH_COUNT]]
    line_length = total_length = 0.0
    for glyph in glyphs:
        lengths = abs(glyph.chords)
        line_length += lengths[glyph.is_line & (lengths >= _MIN_LINE_LENGTH)].sum()
        total_length += lengths.sum()
    return line_length >= _MIN_LINE_FRACTION * total_length
