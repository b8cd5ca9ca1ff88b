"""The key glyphs of a job: the outlines of its reference font, or its references, traced."""

import logging
from collections.abc import Sequence

from fontgen.font import FontInfo
from fontgen.glyph import Glyph
from fontgen.images.glyph_images import trace_glyph_image
from fontgen.job import Job
from fontgen.licence_terms import (
    find_ofl_incompatibility,
    find_other_licence,
    find_reserved_name,
    is_restricted_fs_type,
)
from fontgen.licences import APACHE, OFL
from fontgen.references.fonts import read_key_outlines
from fontgen.references.load import Reference
from fontgen.refinement.stage import KeyGlyphs
from fontgen.sources.face import Face
from fontgen.sources.font_set import SourceFontSet

logger = logging.getLogger(__name__)


def trace_key_glyphs(
    references: Sequence[Reference], recognized_chars: Sequence[str], traced_glyphs: Sequence[Glyph]
) -> KeyGlyphs:
    """Trace `references` at full resolution, except those that are among `traced_glyphs`."""
    # The drawings of `replace` are traced too, but need not be in the style of the references.
    reference_chars = {reference.char for reference in references}
    outlines = {g.char: g.outline for g in traced_glyphs if g.char in reference_chars}
    unnamed = []
    for reference, recognized_char in zip(references, recognized_chars, strict=True):
        char = reference.char or recognized_char
        if char and reference.char not in outlines:
            outline = trace_glyph_image(char, reference.ink).outline
            if reference.char:
                outlines[char] = outline
            else:
                unnamed.append((char, outline))
    return KeyGlyphs(outlines, unnamed, are_traced=True)


def read_key_glyphs(
    font: Face, job: Job, references: Sequence[Reference], chars: str, sources: SourceFontSet
) -> KeyGlyphs:
    """Read the key glyphs for `chars` from the reference `font`."""
    # The user has asked for glyphs that derive from a source, and its licence has been validated.
    is_source = not sources.is_bundled and any(font.path == face.path for face in sources.faces)
    if reason := "" if is_source else _find_copy_restriction(font, job.info, sources.faces):
        logger.warning(
            "Using the style of %s but not its outlines, because %s. If the font is yours, "
            "`fontgen extend` reuses them.",
            font.path,
            reason,
        )
    reference_chars = "".join(reference.char or "" for reference in references)
    outlines = read_key_outlines(font, job.ref_text, reference_chars, chars)
    return KeyGlyphs(outlines, may_be_copied=not reason)


def _find_copy_restriction(font: Face, info: FontInfo, sources: Sequence[Face]) -> str:
    """Return why a font with `info` may not contain outlines of `font`, or an empty string."""
    if font.licence_name not in (OFL, APACHE):
        return "it declares neither the OFL nor Apache-2.0"
    if font.licence_name == OFL:
        if find_other_licence(info.licence) or is_restricted_fs_type(info.fs_type):
            return "its OFL conflicts with the new font's terms"
        if any(find_ofl_incompatibility(source.licence) for source in sources):
            return "its OFL conflicts with the terms of a --source"
    families = [info.family, *info.local_families.values()]
    if name := find_reserved_name([font.copyright, font.licence], families):
        return f"it reserves the font name {name}"
    return ""
