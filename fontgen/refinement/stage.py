"""The outline stage, between tracing and the checks: components, regularization and terminals."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from fontTools.misc.transform import Transform

from fontgen.charsets import get_script
from fontgen.checks.alignment import flag_misalignments, learn_alignment_norms
from fontgen.em import EM
from fontgen.errors import format_char
from fontgen.glyph import Composition, Glyph
from fontgen.outlines.editing import concatenate_outlines
from fontgen.outlines.outline import Outline
from fontgen.refinement.components.library import ComponentLibrary, Substitution
from fontgen.refinement.regularization.line_usage import has_long_lines
from fontgen.refinement.regularization.regularizer import Regularizer
from fontgen.refinement.terminals.library import TerminalLibrary
from fontgen.sources.face import Face

logger = logging.getLogger(__name__)

_COMPOSED_SCRIPTS = ("hanzi", "hangul")
"""The scripts whose characters are built from recurring components."""
_FULL_WIDTH_SCRIPTS = ("hanzi", "hangul", "kana")
_MIN_KEY_COUNT = 4
"""A script with fewer key glyphs takes its style from the other scripts too."""


@dataclass(frozen=True)
class KeyGlyphs:
    """The designer's glyphs, positioned in the em box."""

    outlines: Mapping[str, Outline] = field(default_factory=dict)
    """By character."""
    unnamed: Sequence[tuple[str, Outline]] = ()
    """Each with its recognized character. That may be wrong, so they supply no components."""
    are_traced: bool = False
    """Whether the outlines come from images."""
    may_be_copied: bool = True
    """If not, they are only measured."""

    def covers_script(self, script: str) -> bool:
        """Return whether `get_style_outlines` returns glyphs of `script` itself."""
        scripts = [get_script(c) for c, o in (*self.outlines.items(), *self.unnamed) if c and o]
        return sum(s == script for s in scripts) >= min(_MIN_KEY_COUNT, len(scripts))

    def get_style_outlines(self, script: str) -> list[Outline]:
        """Return the outlines from which glyphs of `script` take their terminals and regularity."""
        keys = [(get_script(c), o) for c, o in (*self.outlines.items(), *self.unnamed) if c and o]
        own = [outline for key_script, outline in keys if key_script == script]
        if len(own) >= _MIN_KEY_COUNT:
            return own
        return [outline for key_script, outline in keys if key_script in _FULL_WIDTH_SCRIPTS] or own


class _ScriptRefiner:
    def __init__(self, keys: KeyGlyphs, script: str, face: Face, placement: Transform) -> None:
        outlines = keys.get_style_outlines(script)
        # Traced key glyphs have the tracer's lines, which are no evidence of the designer's.
        self.has_lines = (
            keys.are_traced or not keys.covers_script(script) or has_long_lines(outlines)
        )
        self._regularizer = self._norms = None
        if outlines:
            self._regularizer = Regularizer(outlines, keys.are_traced, keys.covers_script(script))
            self._norms = learn_alignment_norms(outlines, [EM] * len(outlines))
        self._terminals = self._components = None
        self._checks_terminals = script in _COMPOSED_SCRIPTS and keys.covers_script(script)
        if outlines and keys.may_be_copied:
            # In an alphabet, a splice could move a serif off the baseline or the x-height.
            if script in _FULL_WIDTH_SCRIPTS:
                self._terminals = TerminalLibrary(outlines, keys.are_traced)
            named = {c: outline for c, outline in keys.outlines.items() if get_script(c) == script}
            if named and script in _COMPOSED_SCRIPTS:
                self._components = ComponentLibrary(named, face, placement)

    def refine_glyph(self, glyph: Glyph, defect_points: Sequence[complex]) -> Glyph:
        substitution = Substitution.without_components(glyph.outline)
        if self._components:
            substitution = self._components.substitute_components(glyph.char, glyph.outline)
        components, reused, traced, *_ = substitution
        if traced and self._regularizer:
            traced = self._regularizer.regularize(traced, reused, glyph.advance)
        if traced and self._terminals:
            traced = self._terminals.splice(traced, reused)
        glyph = replace(
            glyph,
            outline=concatenate_outlines([traced, reused]),
            composition=Composition(components, traced) if components else None,
            findings=() if substitution.has_replaced(defect_points) else glyph.findings,
        )
        terminals = self._terminals if self._checks_terminals else None
        if terminals and (finding := terminals.detect_odd_terminal(traced)):
            glyph = replace(glyph, findings=(*glyph.findings, finding))
        return flag_misalignments(glyph, self._norms) if self._norms else glyph


class OutlineStage:
    """Refines the glyphs of `chars` that are generated from `face`. Thread-safe.

    `placement` maps the glyphs of `face` to the size and slant of `keys`.
    """

    def __init__(self, keys: KeyGlyphs, face: Face, placement: Transform, chars: str) -> None:
        self._refiners = {
            script: _ScriptRefiner(keys, script, face, placement)
            for script in sorted(set(map(get_script, chars)))
        }

    def has_lines(self, char: str) -> bool:
        """Return False if the key glyphs of the script of `char` are drawn with curves only."""
        return self._refiners[get_script(char)].has_lines

    def refine_glyph(self, glyph: Glyph, defect_points: Sequence[complex] = ()) -> Glyph:
        """Return `glyph` with the designer's shapes and regularity, or as it is if that fails.

        `defect_points` locate its findings, in font units. The findings are dropped if verified
        components replace the contours at all of them.
        """
        if not glyph.outline:
            return glyph
        try:
            return self._refiners[get_script(glyph.char)].refine_glyph(glyph, defect_points)
        except (MemoryError, OSError):
            raise  # A system failure is not specific to this glyph.
        except Exception:
            logger.info("Failed to refine %s.", format_char(glyph.char), exc_info=True)
            return glyph
