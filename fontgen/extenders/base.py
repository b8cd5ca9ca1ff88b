"""The format-independent part of extending a font, mainly the alignment of the new glyphs.

"Font units" are fontgen's (`fontgen.em`); "native units" are those of the font being extended.
"""

import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median, mode

import numpy as np
from fontTools.misc.transform import Offset, Scale, Transform
from fontTools.unicodedata import script

from fontgen.assembly.named_glyph import NamedGlyph
from fontgen.assembly.vertical import build_vertical_forms
from fontgen.assembly.write import validate_output_path
from fontgen.em import EM, EM_CENTER
from fontgen.errors import InputError
from fontgen.extenders.coverage import CJK_CODE_PAGES
from fontgen.extenders.kerning import Kerning, derive_kerning, find_base_letters
from fontgen.font import MAX_GLYPHS
from fontgen.glyph import Glyph
from fontgen.licences import requires_ofl
from fontgen.outlines.outline import Outline

_CJK_SCRIPTS = ("Hani", "Hang", "Hira", "Kana")
"""In order of how reliably they show a font's alignment."""
_MAX_SAMPLE_SIZE = 60
_EDGE_MARGIN = 10
"""In font units: the sidebearing of a glyph that had to be fitted into its advance."""
_INVISIBLE_CHAR_PATTERN = re.compile(
    "[\u034f\u115f\u1160\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


@dataclass(frozen=True)
class Additions:
    """The glyphs and metadata to append to a font."""

    glyphs: Sequence[Glyph]
    """In native units, already aligned."""
    vertical_forms: Sequence[Glyph]
    """Unencoded alternates, aligned like `glyphs`. Each has the `char` of its horizontal glyph."""
    kerning: Mapping[tuple[str, str], int]
    """In native units, by pair of characters. At least one of each pair is new."""
    notices: Sequence[str]
    licence: str
    code_pages: Collection[int]

    @property
    def y_range(self) -> tuple[int, int]:
        """The minimum and maximum y of the new outlines and the baseline, in native units."""
        glyphs = [glyph for glyph in (*self.glyphs, *self.vertical_forms) if glyph.outline]
        ys = np.concatenate([[0], *(glyph.outline.points[:, 1] for glyph in glyphs)])
        return math.floor(ys.min()), math.ceil(ys.max())


class FontExtender(ABC):
    """An existing font. Public methods take and return glyphs in fontgen's em box."""

    path: Path
    family: str
    units_per_em: float
    glyph_count: int
    fs_type: int
    suffixes: tuple[str, ...]
    """The file suffixes of the formats that the font can be saved in."""

    @cached_property
    def chars(self) -> frozenset[str]:
        """The characters that the font covers. A visible one with an empty glyph is missing."""
        return frozenset(
            char
            for char in self._get_mapped_chars()
            if self._has_outline(char) or _is_invisible(char)
        )

    @property
    def declares_ofl(self) -> bool:
        return requires_ofl([". ".join(self.get_legal_texts())])

    @property
    @abstractmethod
    def region(self) -> int | None:
        """The code page bit of the CJK region that the font is designed for, if any."""

    def get_glyph(self, char: str) -> Glyph:
        """Return the glyph of `char` in font units. A full-width one is centered in the em box."""
        outline, advance = self._get_outline(char), self._get_advance(char)
        if is_full_width(char, advance == self._get_full_width_advance(char)):
            centering = Offset((EM - advance) / 2, -self._vertical_offset)
            return Glyph(char, outline.transformed(centering), EM, "copied")
        return Glyph(char, outline, round(advance), "copied")

    def validate_output(self, output_path: Path, added_count: int = 0) -> None:
        """Raise `InputError` unless the font can be saved with `added_count` more glyphs."""
        if output_path.suffix.lower() not in self.suffixes:
            raise InputError(
                f"Cannot write {output_path}: extending {self.path} keeps its format. "
                f"Use the suffix {' or '.join(self.suffixes)}."
            )
        validate_output_path(output_path)
        if self.glyph_count + added_count > MAX_GLYPHS:
            raise InputError(
                f"{self.path} has capacity for {MAX_GLYPHS - self.glyph_count:,} more glyphs, "
                f"but {added_count:,} were requested. Request fewer characters."
            )

    def save_extended(
        self,
        glyphs: Sequence[Glyph],
        notices: Sequence[str],
        code_pages: Collection[int],
        output_path: Path,
        licence: str = "",
        source_kerning: Kerning | None = None,
    ) -> None:
        """Write the font with those of `glyphs` that it lacks. `output_path` may be `self.path`.

        `notices` are appended to its copyright, and `licence` to its licence text.
        `source_kerning` is in font units, and may pair a new character with an existing one.
        """
        missing = {glyph.char: glyph for glyph in glyphs if glyph.char not in self.chars}
        new_glyphs = [missing[char] for char in sorted(missing)]
        vertical_forms = [
            Glyph(glyph.char, form.outline, form.advance, glyph.origin)
            for glyph in new_glyphs
            for form in build_vertical_forms([NamedGlyph.from_glyph(glyph)])
        ]
        self.validate_output(output_path, len(new_glyphs) + len(vertical_forms))
        # A font that declares only a foreign region would be classified as one of that region.
        if self.region and not CJK_CODE_PAGES.isdisjoint(code_pages):
            code_pages = {*code_pages, self.region}
        additions = Additions(
            glyphs=[self._align_glyph(glyph) for glyph in new_glyphs],
            vertical_forms=[self._align_glyph(glyph) for glyph in vertical_forms],
            kerning=self._derive_kerning(new_glyphs, source_kerning or {}),
            notices=notices,
            licence=licence,
            code_pages=code_pages,
        )
        self._save_additions(additions, output_path)

    def _align_glyph(self, glyph: Glyph) -> Glyph:
        """Return `glyph` in native units.

        A full-width glyph is aligned with those of the font. Any other stays on the baseline.
        """
        advance, alignment = float(glyph.advance), Transform()
        if is_full_width(glyph.char, glyph.advance == EM):
            advance = self._get_full_width_advance(glyph.char)
            alignment = Offset(0, self._vertical_offset).transform(_fit_to_advance(glyph, advance))
        elif self._fixed_pitch and glyph.advance:
            advance, scale_x = self._fixed_pitch, min(1, self._fixed_pitch / glyph.advance)
            alignment = Transform(scale_x, 0, 0, 1, (advance - scale_x * glyph.advance) / 2, 0)
        if alignment.xx != 1:
            # A shared component cannot be scaled for one glyph alone.
            glyph = replace(glyph, composition=None)
        scale = self.units_per_em / EM
        aligned_glyph = glyph.transformed(Scale(scale).transform(alignment))
        return replace(aligned_glyph, advance=round(advance * scale))

    def _derive_kerning(
        self, new_glyphs: Sequence[Glyph], source_kerning: Kerning
    ) -> dict[tuple[str, str], int]:
        """Return the kerning of `new_glyphs` in native units. A fixed-pitch font gets none."""
        if self._fixed_pitch:
            return {}
        new_chars = {glyph.char for glyph in new_glyphs}
        base_letters = find_base_letters(new_chars, self.chars)
        font_kerning = self._read_kerning() if base_letters else {}
        if font_kerning is None:
            base_letters, font_kerning = {}, {}
        kerning = derive_kerning(new_chars, base_letters, font_kerning, source_kerning)
        all_chars = self.chars | new_chars
        return {
            pair: native_value
            for pair, value in kerning.items()
            if all_chars.issuperset(pair)
            and (native_value := round(value * self.units_per_em / EM))
        }

    @cached_property
    def _samples_by_script(self) -> dict[str, list[str]]:
        """Evenly spaced characters of each of the `_CJK_SCRIPTS` that the font has."""
        chars_by_script: dict[str, list[str]] = {tag: [] for tag in _CJK_SCRIPTS}
        for char in sorted(self.chars):
            # Radicals, jamo and half-width kana belong to these scripts, but do not fill the em.
            if "\u3400" <= char < "\ud7a4" or "\u3041" <= char < "\u30fb":
                chars_by_script.get(script(char), []).append(char)
        return {
            tag: chars[:: len(chars) // _MAX_SAMPLE_SIZE + 1]
            for tag, chars in chars_by_script.items()
            if chars
        }

    @property
    def _alignment_sample(self) -> list[str]:
        """The first sample of over 10 characters in `_CJK_SCRIPTS` order, or else the largest."""
        samples = [self._samples_by_script.get(tag, []) for tag in _CJK_SCRIPTS]
        return next((sample for sample in samples if len(sample) > 10), max(samples, key=len))

    @cached_property
    def _vertical_offset(self) -> float:
        """Font units by which the median center of the full-width glyphs is above `EM_CENTER`."""
        y_arrays = [self._get_outline(char).points[:, 1] for char in self._alignment_sample]
        centers = [(ys.min() + ys.max()) / 2 for ys in y_arrays]
        return round(median(centers) - EM_CENTER[1]) if centers else 0

    @cached_property
    def _advances_by_script(self) -> dict[str, float]:
        """The most common advance of hanzi and of hangul. Kana are often proportional."""
        samples = self._samples_by_script
        tags = [tag for tag in ("Hani", "Hang") if tag in samples]
        return {tag: mode(map(self._get_advance, samples[tag])) for tag in tags}

    def _get_full_width_advance(self, char: str) -> float:
        advances = self._advances_by_script
        return advances.get(script(char)) or advances.get("Hani") or 2 * self._fixed_pitch or EM

    @cached_property
    def _fixed_pitch(self) -> float:
        """The advance of the Latin letters in font units if they are monospaced, or else 0."""
        if not self.chars.issuperset("iM"):
            return 0
        return self._get_advance("i") if self._get_advance("i") == self._get_advance("M") else 0

    @abstractmethod
    def _get_mapped_chars(self) -> Collection[str]:
        """Return every character that maps to a glyph, including an empty one."""

    @abstractmethod
    def _has_outline(self, char: str) -> bool: ...

    @abstractmethod
    def _get_outline(self, char: str) -> Outline:
        """Return the outline scaled to font units, but not translated."""

    @abstractmethod
    def _get_advance(self, char: str) -> float:
        """Return the advance width in font units."""

    @abstractmethod
    def _read_kerning(self) -> Kerning | None:
        """Return the kerning of the font's letters in font units, or None if it is unreadable."""

    @abstractmethod
    def get_legal_texts(self) -> list[str]:
        """Return the font's copyright, licence and licence URL."""

    @abstractmethod
    def _save_additions(self, additions: Additions, output_path: Path) -> None: ...


def find_unused_name(name: str, existing_names: Container[str]) -> str:
    """Return `name`, or the first of `name.1`, `name.2`, ... that is not in `existing_names`."""
    candidate, suffix = name, 0
    while candidate in existing_names:
        suffix += 1
        candidate = f"{name}.{suffix}"
    return candidate


def _fit_to_advance(glyph: Glyph, advance: float) -> Transform:
    """Return the transform that centers a full-width `glyph` in `advance`, with its ink inside."""
    centering = Offset((advance - glyph.advance) / 2, 0)
    if not glyph.outline:
        return centering
    x_min, x_max = glyph.outline.points[:, 0].min(), glyph.outline.points[:, 0].max()
    # Rules and box-drawing characters must still connect to adjacent glyphs.
    if glyph.origin == "copied" and min(x_min, glyph.advance - x_max) < _EDGE_MARGIN:
        return Scale(advance / glyph.advance, 1)
    if x_min + centering.dx >= 0 and x_max + centering.dx <= advance:
        return centering
    scale = min(1, (advance - 2 * _EDGE_MARGIN) / (x_max - x_min))
    min_dx, max_dx = _EDGE_MARGIN - scale * x_min, advance - _EDGE_MARGIN - scale * x_max
    dx = min(max(centering.dx, min_dx), max_dx)
    return Transform(scale, 0, 0, scale, dx, (1 - scale) * EM_CENTER[1])


def is_full_width(char: str, has_full_advance: bool) -> bool:
    """`has_full_advance` decides for non-letters whose East Asian width is ambiguous."""
    width = unicodedata.east_asian_width(char)
    return width in ("W", "F") or (has_full_advance and width == "A" and not char.isalpha())


def _is_invisible(char: str) -> bool:
    category = unicodedata.category(char)
    return (
        category[0] == "Z" or category in ("Cc", "Cf") or bool(_INVISIBLE_CHAR_PATTERN.match(char))
    )
