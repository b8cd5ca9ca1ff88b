"""Derives the kerning of new glyphs from the extended font's own and from their source's."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping

Kerning = Mapping[tuple[str, str], float]


def find_base_letters(
    new_chars: Collection[str], existing_chars: Collection[str]
) -> dict[str, str]:
    """Return the existing base letter of each new accented letter, such as e for é."""
    return {
        char: base
        for char in new_chars
        if char < "\u0530" and (base := unicodedata.normalize("NFD", char)[0]) in existing_chars
    }


def derive_kerning(
    new_chars: Collection[str],
    base_letters: Mapping[str, str],
    font_kerning: Kerning,
    source_kerning: Kerning,
) -> Kerning:
    """Return the nonzero kerning of the pairs that have at least one of `new_chars`.

    A key of `base_letters` is kerned as the font kerns its base letter, and any other new character
    as its source is. All values are in font units.
    """
    unrelated_chars = set(new_chars) - base_letters.keys()
    kerning = {
        pair: value for pair, value in source_kerning.items() if unrelated_chars.intersection(pair)
    }
    accented_letters = defaultdict(list)
    for char, base in base_letters.items():
        accented_letters[base].append(char)
    for base_pair, value in font_kerning.items():
        for left in (base_pair[0], *accented_letters[base_pair[0]]):
            for right in (base_pair[1], *accented_letters[base_pair[1]]):
                source_value = source_kerning.get((left, right), 0)
                # The source shows where an accent would collide, as in Tä.
                if source_value > source_kerning.get(base_pair, 0):
                    kerning[left, right] = max(value, source_value)
                elif (left, right) != base_pair:
                    kerning[left, right] = value
    return {pair: value for pair, value in kerning.items() if value}
