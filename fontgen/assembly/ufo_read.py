"""Reads any UFO into a `UfoSource`, with components decomposed and overlaps removed."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pathops
import ufoLib2
from ufo2ft.constants import COLOR_PALETTES_KEY, FILTERS_KEY
from ufo2ft.errors import Error as Ufo2ftError
from ufo2ft.preProcessor import OTFPreProcessor
from ufoLib2.objects import Glyph as UfoGlyph

from fontgen.assembly.components import SKIP_EXPORT_KEY, decompose_glyph
from fontgen.assembly.feature_merge import combine_kerning, find_lost_rules, merge_features
from fontgen.assembly.features import build_feature_text
from fontgen.assembly.fontinfo import get_units_per_em
from fontgen.assembly.glif import canonicalize_glif, has_hints, parse_canonical_glif
from fontgen.assembly.glyph_names import GlyphNames, index_by_code_point
from fontgen.assembly.merge_base import MergeBase
from fontgen.assembly.named_glyph import NamedGlyph, get_vertical_origin
from fontgen.assembly.ufo_directory import UfoDirectory, wrap_read_errors
from fontgen.assembly.ufo_source import UfoSource, create_notdef, create_ufo_glyph
from fontgen.errors import InputError
from fontgen.files import lock_paths
from fontgen.outlines.outline import Outline, OutlinePen

logger = logging.getLogger(__name__)


def read_ufo(path: Path) -> UfoSource:
    """Return the UFO at `path`, ready to compile. Outlines stay in the UFO's own units."""
    with lock_paths(path):
        directory = UfoDirectory(path)
        ufo = open_ufo(path)
        units_per_em = get_units_per_em(directory.read_plist("fontinfo.plist"), path)
        merge_base = MergeBase.from_lib(directory, ufo.lib)
        unedited_glyphs: dict[str, NamedGlyph] = {}
        # If the UFO specifies ufo2ft filters, every glyph must pass through the preprocessor.
        if merge_base and not ufo.lib.get(FILTERS_KEY):
            unedited_glyphs = _read_unedited_glyphs(directory, merge_base, units_per_em)
        edited_names = [name for name in directory.glyph_names if name not in unedited_glyphs]
        outlines = _read_edited_outlines(ufo, edited_names, path)
    if hinted_count := sum(has_hints(ufo[name]) for name in edited_names):
        logger.warning("The hints of %d glyphs of %s are not compiled.", hinted_count, path)
    for name, glyph in unedited_glyphs.items():
        outlines[name] = decompose_glyph(glyph, unedited_glyphs)
        ufo[name] = create_ufo_glyph(glyph)
    for name in ufo.lib.get(SKIP_EXPORT_KEY, ()):
        outlines.pop(name, None)
    if ".notdef" not in outlines:
        notdef = create_notdef().scale_to(units_per_em)
        ufo[".notdef"] = UfoGlyph(".notdef", width=notdef.advance, height=units_per_em)
        outlines[".notdef"] = notdef.outline
    if merge_base:
        edited_glyphs = [ufo[name] for name in edited_names]
        for edited_glyph in edited_glyphs:
            # Editors create glyphs without vertical metrics.
            edited_glyph.height = edited_glyph.height or units_per_em
            edited_glyph.lib.setdefault("public.verticalOrigin", get_vertical_origin(units_per_em))
        names = GlyphNames(outlines, index_by_code_point(edited_glyphs))
        _update_generated_layout(ufo, merge_base, names, units_per_em)
    combine_kerning(ufo, is_generated=merge_base is not None)
    return UfoSource(ufo, outlines)


def open_ufo(path: Path) -> ufoLib2.Font:
    """Open the UFO lazily: each glyph is parsed on first access."""
    if not (path / "metainfo.plist").is_file():
        raise InputError(f"{path} is not a UFO. Pass the directory that contains metainfo.plist.")
    with wrap_read_errors(path):
        ufo = ufoLib2.Font.open(path, lazy=True)
    if COLOR_PALETTES_KEY in ufo.lib:
        raise InputError(f"{path} is a color font, which is not supported. Use a monochrome UFO.")
    return ufo


def flatten_glyph(ufo: ufoLib2.Font, glyph: UfoGlyph) -> Outline:
    """Return the filled area: decomposed, without overlaps, outer contours counterclockwise."""
    skia_path, pen = pathops.Path(), OutlinePen()
    try:
        glyph.draw(skia_path.getPen(glyphSet=ufo))
        skia_path.simplify(fix_winding=True, keep_starting_points=True)
    except pathops.PathOpsError as error:
        raise InputError(
            f"Cannot remove the overlaps of glyph {glyph.name} in {ufo.path!s}. "
            "Remove them in a font editor."
        ) from error
    skia_path.draw(pen)
    return pen.to_outline()


def _read_unedited_glyphs(
    directory: UfoDirectory, merge_base: MergeBase, units_per_em: int
) -> dict[str, NamedGlyph]:
    """Return the glyphs that are unchanged, as are their components. They need no preprocessing."""
    glyphs = {}
    for name in directory.glyph_names:
        glif: bytes | None = directory.read_glif(name)
        if name in merge_base.glyphs and not merge_base.matches_glif(name, glif):
            glif = canonicalize_glif(directory.read_glyph(name), units_per_em)
        if glif and merge_base.matches_glif(name, glif):
            glyphs[name] = parse_canonical_glif(name, glif)
    return {
        name: glyph
        for name, glyph in glyphs.items()
        if all(component.base_name in glyphs for component in glyph.components)
    }


def _read_edited_outlines(
    ufo: ufoLib2.Font, names: Sequence[str], path: Path
) -> dict[str, Outline]:
    """Preprocess and flatten the glyphs `names`. Glyphs that they do not use leave `ufo`."""
    with wrap_read_errors(path):
        for name in ufo.keys() - _collect_component_closure(ufo, names):
            del ufo[name]
        try:
            preprocessed_glyphs = OTFPreProcessor(ufo, inplace=True).process()
        except (Ufo2ftError, RecursionError) as error:
            raise ValueError(f"its components cannot be resolved ({error})") from error
    return {name: flatten_glyph(ufo, preprocessed_glyphs[name]) for name in names}


def _update_generated_layout(
    ufo: ufoLib2.Font, merge_base: MergeBase, names: GlyphNames, units_per_em: int
) -> None:
    """Make the generated features and kerning follow the glyphs that were renamed or deleted."""
    generated, edited = build_feature_text(names, units_per_em), ufo.features.text or ""
    ufo.features.text = merge_features(merge_base.features, edited, generated)
    for tag, name in find_lost_rules(merge_base.features, generated, ufo.features.text, names):
        logger.warning(
            "Glyph %s of %s has lost its %s form, which was deleted or renamed. To use a renamed "
            "one, add its rule to features.fea.",
            name,
            ufo.path,
            tag,
        )
    kerning = names.resolve_pairs(ufo.kerning)
    ufo.kerning.clear()
    ufo.kerning.update(kerning)


def _collect_component_closure(ufo: ufoLib2.Font, names: Sequence[str]) -> set[str]:
    """Return `names` and the names of all glyphs that they use as components, recursively."""
    closure, pending = set(names), list(names)
    while pending:
        name = pending.pop()
        for base_name in {component.baseGlyph for component in ufo[name].components} - closure:
            if base_name not in ufo:
                raise ValueError(f"glyph {name} has a component of the missing glyph {base_name}")
            closure.add(base_name)
            pending.append(base_name)
    return closure
