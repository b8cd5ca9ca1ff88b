"""The jamo of a hangul syllable, by Unicode's arithmetic, and their locations in its glyph."""

from collections.abc import Hashable
from typing import NamedTuple

from fontgen.outlines.geometry import Points

_FIRST_SYLLABLE, _MEDIAL_COUNT, _FINAL_COUNT, _SYLLABLE_COUNT = 0xAC00, 21, 28, 11172
_MEDIAL_LAYOUTS = "VVVVVVVVHMMMHHMMMHHMV"
"""For each medial: vertical (ㅏ), horizontal (ㅗ) or mixed (ㅘ)."""
_SLOT_DIRECTIONS: dict[str, list[complex]] = {
    "initial": [-1 + 1j],
    "medial": [1],
    "final": [-0.3 - 1j, 0.3 - 1j],
}
"""The directions in which the jamo of each slot is the outermost of a syllable."""


class Jamo(NamedTuple):
    slot: str
    number: int


def decompose_syllable(char: str) -> list[Jamo]:
    """Return the initial, the medial and any final, or nothing if `char` is no syllable."""
    index = ord(char) - _FIRST_SYLLABLE
    if not 0 <= index < _SYLLABLE_COUNT:
        return []
    rest, final = divmod(index, _FINAL_COUNT)
    initial, medial = divmod(rest, _MEDIAL_COUNT)
    jamo = [Jamo("initial", initial), Jamo("medial", medial), Jamo("final", final)]
    return jamo if final else jamo[:2]


def list_jamo_contexts(char: str) -> list[Hashable]:
    """Return each jamo of a syllable with the layouts in which it has about the same shape."""
    if not (jamo := decompose_syllable(char)):
        return []
    initial, medial, *finals = jamo
    layout, has_final = _MEDIAL_LAYOUTS[medial.number], bool(finals)
    return [
        (initial, medial, has_final),
        (initial, layout, has_final),
        (medial, has_final),
        *((final, layout) for final in finals),
        *finals,
    ]


def locate_jamo(char: str, points: Points) -> dict[int, Jamo]:
    """Return the indices of some `points` of the glyph of `char`, each with the jamo it lies on."""
    return {
        int((points / direction).real.argmax()): jamo
        for jamo in decompose_syllable(char)
        for direction in _SLOT_DIRECTIONS[jamo.slot]
    }
