"""The outputs and inputs of a run, from which the report and the proof are built."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fontgen.font import Font
from fontgen.glyph import Glyph
from fontgen.licences import AssetProvenance
from fontgen.references.load import Reference, collect_notes


@dataclass(frozen=True)
class Result:
    """The return value of `make`, `extend`, `replace`, `build` and `check`."""

    font: Font
    """The findings of the checks are attached to its glyphs."""
    references: Sequence[Reference] = ()
    guesses: Sequence[str] = ()
    """For each reference, the source character that it was compared with."""
    sources: Sequence[AssetProvenance] = ()
    weights: AssetProvenance | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Requested characters that were omitted from the font, mapped to the reason."""
    outputs: Sequence[Path] = ()
    kept: Sequence[str] = ()
    """Names of manually edited UFO glyphs that were preserved instead of being overwritten."""
    device: str = ""
    seconds: Mapping[str, float] = field(default_factory=dict)
    """Elapsed seconds by stage name."""
    input_notes: Sequence[str] = ()
    """The part of `notes` that does not come from `references`."""

    @property
    def notes(self) -> list[str]:
        """Sentences on the input images that were corrected, doubtful or skipped."""
        return [*self.input_notes, *collect_notes(self.references)]

    @property
    def suspects(self) -> list[Glyph]:
        """The glyphs that have findings, in descending order of severity."""
        flagged_glyphs = (glyph for glyph in self.font.glyphs if glyph.findings)
        return sorted(
            flagged_glyphs, key=lambda glyph: -max(finding.severity for finding in glyph.findings)
        )

    def passes(self, strict: bool) -> bool:
        """Apply the quality gate: no omitted characters and, if `strict`, no flagged glyphs."""
        return not self.left_out and not (strict and self.suspects)


def partition_blank_glyphs(glyphs: Sequence[Glyph]) -> tuple[list[Glyph], dict[str, str]]:
    """Separate glyphs whose outline is unexpectedly empty.

    Return the usable glyphs, and the omitted characters in the form of `Result.left_out`.
    """
    blank_chars = sorted(
        glyph.char for glyph in glyphs if not glyph.outline and not glyph.char.isspace()
    )
    omitted_chars = dict.fromkeys(blank_chars, "came out blank or could not be traced")
    return [glyph for glyph in glyphs if glyph.char not in omitted_chars], omitted_chars
