"""Detection of off-axis lines and overhangs, in styles that have neither.

Only hanzi, kana and hangul are checked: other letters and symbols overhang by design. Lengths are
in font units.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fontgen.charsets import get_script
from fontgen.glyph import Finding, Glyph
from fontgen.outlines.geometry import Points
from fontgen.outlines.outline import Outline
from fontgen.outlines.segments import HORIZONTAL, VERTICAL, Segments

_CHECKED_SCRIPTS = ("hanzi", "kana", "hangul")
_AXIS_NAMES = {HORIZONTAL: "horizontal", VERTICAL: "vertical"}
_MAX_SAMPLE_SIZE = 400
_MIN_LINE_LENGTH = 150.0
_MAX_SLOPE = 0.052
"""A line that is more than 3° from an axis is a diagonal."""
_MAX_EXACT_DEVIATION, _MIN_OFF_AXIS_DEVIATION = 1.5, 4.0
_MIN_EXACT_FRACTION = 0.95
"""The style follows an axis if this fraction of its long lines near that axis are on it."""
_MAX_STEM_WIDTH = 260.0
_OVERHANG_TOLERANCE = 15.0
_IRREGULAR_OVERHANG_FACTOR = 2.5
"""A style without straight strokes may overhang by this multiple of its 90th percentile."""


@dataclass(frozen=True)
class AlignmentNorms:
    """What the glyphs of one script do in a style."""

    axes: tuple[complex, ...]
    """`HORIZONTAL` and `VERTICAL`, each if the style follows it."""
    max_overhang: float


def learn_alignment_norms(outlines: Sequence[Outline], advances: Sequence[int]) -> AlignmentNorms:
    """Return the norms of at least one non-empty outline."""
    stride = -(-len(outlines) // _MAX_SAMPLE_SIZE)
    glyphs = [Segments.from_outline(outline) for outline in outlines[::stride]]
    lines = np.concatenate([glyph.chords[glyph.is_line] for glyph in glyphs])
    axes, is_geometric = [], True
    for axis in _AXIS_NAMES:
        chords = (lines * axis)[_is_near_axis(lines * axis)]
        exact_count = int((abs(chords.imag) <= _MAX_EXACT_DEVIATION).sum())
        is_geometric &= exact_count >= len(glyphs)
        if exact_count >= max(len(glyphs), _MIN_EXACT_FRACTION * len(chords)):
            axes.append(axis)
    overhangs = list(map(_measure_overhang, glyphs, advances[::stride]))
    median, high = np.quantile(overhangs, [0.5, 0.9])
    typical_overhang = median if is_geometric else _IRREGULAR_OVERHANG_FACTOR * high
    return AlignmentNorms(tuple(axes), _OVERHANG_TOLERANCE + max(float(typical_overhang), 0))


def flag_misalignments(glyph: Glyph, norms: AlignmentNorms) -> Glyph:
    """Return `glyph` with its `off-axis` and `overhang` findings added."""
    if not _is_checked(glyph):
        return glyph
    findings = tuple(_detect_misalignments(glyph, norms))
    return replace(glyph, findings=glyph.findings + findings) if findings else glyph


def flag_font_misalignments(glyphs: Sequence[Glyph]) -> list[Glyph]:
    """Return `glyphs` in the same order, each compared with the others of its script."""
    norms_by_script = {}
    for script in _CHECKED_SCRIPTS:
        if letters := [g for g in glyphs if _is_checked(g) and get_script(g.char) == script]:
            norms_by_script[script] = learn_alignment_norms(
                [glyph.outline for glyph in letters], [glyph.advance for glyph in letters]
            )
    return [
        flag_misalignments(glyph, norms_by_script[get_script(glyph.char)])
        if _is_checked(glyph)
        else glyph
        for glyph in glyphs
    ]


def _is_checked(glyph: Glyph) -> bool:
    # Conjoining jamo have no advance.
    has_extent = bool(glyph.outline) and glyph.advance > 0
    return has_extent and glyph.char.isalpha() and get_script(glyph.char) in _CHECKED_SCRIPTS


def _detect_misalignments(glyph: Glyph, norms: AlignmentNorms) -> Iterator[Finding]:
    segments = Segments.from_outline(glyph.outline)
    deviation, axis_name = max(
        ((_measure_taper(segments.rotated(axis)), _AXIS_NAMES[axis]) for axis in norms.axes),
        default=(0.0, ""),
    )
    if deviation:
        detail = f"one side of a {axis_name} stroke is {deviation:.0f} units off its axis"
        yield Finding("off-axis", detail, 0.75 + deviation / (4 * _MIN_OFF_AXIS_DEVIATION))
    overhang = _measure_overhang(segments, glyph.advance)
    if overhang > norms.max_overhang:
        detail = f"the glyph extends {overhang:.0f} units beyond its advance width"
        yield Finding("overhang", detail, overhang / norms.max_overhang)


def _is_near_axis(chords: Points) -> NDArray[np.bool_]:
    lengths = abs(chords.real)
    return (lengths > _MIN_LINE_LENGTH) & (abs(chords.imag) < _MAX_SLOPE * lengths)


def _measure_overhang(segments: Segments, advance: int) -> float:
    x_coordinates = segments.sample().real
    return float(max(-x_coordinates.min(), x_coordinates.max() - advance))


def _measure_taper(segments: Segments) -> float:
    """Return how far a long line misses the x axis while the other side of its stroke is on it.

    Returns 0 if no line does. A stroke with two tilted sides is tilted by design.
    """
    chords, starts = segments.chords, segments.controls[:, 0]
    deviations = abs(chords.imag)
    is_off_axis = segments.is_line & _is_near_axis(chords) & (deviations > _MIN_OFF_AXIS_DEVIATION)
    taper = 0.0
    for index in is_off_axis.nonzero()[0]:
        opposite = (chords.real * chords[index].real < 0).nonzero()[0]
        offsets = starts[opposite] - (starts[index] + chords[index] / 2)
        parameters = -offsets.real / chords[opposite].real
        distances = (offsets + parameters * chords[opposite]).imag * np.sign(chords[index].real)
        is_hit = (abs(parameters - 0.5) <= 0.5) & (distances > 0) & (distances < _MAX_STEM_WIDTH)
        if is_hit.any():
            nearest = opposite[is_hit][distances[is_hit].argmin()]
            is_exact = segments.is_line[nearest] and deviations[nearest] <= _MAX_EXACT_DEVIATION
            if is_exact and abs(chords[nearest]) > _MIN_LINE_LENGTH / 2:
                taper = max(taper, float(deviations[index]))
    return taper
