"""Extends a UFO. Its existing glyph files are copied byte for byte."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fontTools.misc.transform import Scale
from fontTools.ttLib.tables.O_S_2f_2 import intersectUnicodeRanges
from fontTools.ufoLib.kerning import lookupKerningValue
from ufo2ft.constants import OPENTYPE_META_KEY
from ufo2ft.fontInfoData import getAttrWithFallback
from ufo2ft.util import makeOfficialGlyphOrder
from ufoLib2.objects import Glyph as UfoGlyph

from fontgen.assembly.components import SKIP_EXPORT_KEY, split_components
from fontgen.assembly.glif import format_glif
from fontgen.assembly.merge_base import LIB_KEY
from fontgen.assembly.named_glyph import NamedGlyph
from fontgen.assembly.ufo_directory import UfoDirectory, parse_glif, wrap_read_errors
from fontgen.assembly.ufo_read import flatten_glyph, open_ufo
from fontgen.assembly.vertical import VERTICAL_SUFFIX
from fontgen.em import EM, EM_TOP
from fontgen.errors import InputError
from fontgen.extenders.base import Additions, FontExtender, find_unused_name
from fontgen.extenders.coverage import extend_script_tags, infer_region
from fontgen.extenders.kerning import Kerning
from fontgen.extenders.ufo_features import (
    add_kerning_rules,
    add_vertical_rules,
    find_handwritten_features,
)
from fontgen.glyph import Glyph
from fontgen.licences import append_notices
from fontgen.outlines.outline import Outline
from fontgen.sources.kerning import is_kernable

# Code points and emptiness are found by pattern: parsing every GLIF as XML would take seconds.
_UNICODE_PATTERN = re.compile(
    rb"""<unicode\s+hex\s*=\s*["'](10[0-9A-Fa-f]{4}|0*[0-9A-Fa-f]{1,5})["']"""
)
_OUTLINE_PATTERN = re.compile(rb"<(?:point|component)\s")
_POINT_Y_PATTERN = re.compile(rb"""<point\s[^>]*?\by\s*=\s*["']([-+.\deE]+)""")


class UfoExtender(FontExtender):
    suffixes = (".ufo",)

    def __init__(self, path: Path) -> None:
        self.path = path
        directory = UfoDirectory(path)
        self._ufo = open_ufo(path)
        directory.validate_version()
        self._glyph_names: dict[str, str] = {}
        self._nonempty_glyph_names: set[str] = set()
        for name in directory.glyph_names:
            glif = directory.read_glif(name)
            self._glyph_names.update(
                {chr(int(code, 16)): name for code in _UNICODE_PATTERN.findall(glif)}
            )
            if _OUTLINE_PATTERN.search(glif):
                self._nonempty_glyph_names.add(name)
        self.family = getAttrWithFallback(self._ufo.info, "openTypeNamePreferredFamilyName")
        self.units_per_em = getAttrWithFallback(self._ufo.info, "unitsPerEm")
        self.fs_type = sum(1 << bit for bit in self._ufo.info.openTypeOS2Type or ())
        self.glyph_count = len(directory.glyph_names)

    @cached_property
    def region(self) -> int | None:
        info = self._ufo.info
        return infer_region(
            info.openTypeOS2CodePageRanges or (),
            self._ufo.lib.get(OPENTYPE_META_KEY, {}).get("dlng", ()),
            [record.languageID for record in info.openTypeNameRecords or ()],
            self.chars,
        )

    @cached_property
    def _handwritten_features(self) -> set[str]:
        with wrap_read_errors(self.path / "features.fea"):
            return find_handwritten_features(self._ufo)

    def validate_output(self, output_path: Path, added_count: int = 0) -> None:
        super().validate_output(output_path, added_count)
        if output_path.exists() and not output_path.samefile(self.path):
            raise InputError(
                f"Output {output_path} exists and may contain manual edits. "
                "Remove it or choose another path."
            )

    def _get_mapped_chars(self) -> Collection[str]:
        return self._glyph_names

    def _has_outline(self, char: str) -> bool:
        return self._glyph_names[char] in self._nonempty_glyph_names

    def _get_outline(self, char: str) -> Outline:
        with wrap_read_errors(self.path):
            outline = flatten_glyph(self._ufo, self._ufo[self._glyph_names[char]])
        return outline.transformed(Scale(EM / self.units_per_em))

    def _get_advance(self, char: str) -> float:
        with wrap_read_errors(self.path):
            return self._ufo[self._glyph_names[char]].width * EM / self.units_per_em

    def _read_kerning(self) -> Kerning | None:
        if "kern" in self._handwritten_features:
            return None
        names = {char: self._glyph_names[char] for char in filter(is_kernable, self.chars)}
        kerning, groups = self._ufo.kerning, self._ufo.groups
        first_groups, second_groups = (
            {name: group for group in groups if group.startswith(prefix) for name in groups[group]}
            for prefix in ("public.kern1.", "public.kern2.")
        )
        return {
            (left, right): value * EM / self.units_per_em
            for left in names
            for right in names
            if (
                value := lookupKerningValue(
                    (names[left], names[right]), kerning, groups, 0, first_groups, second_groups
                )
            )
        }

    def get_legal_texts(self) -> list[str]:
        info = self._ufo.info
        texts = (info.copyright, info.openTypeNameLicense, info.openTypeNameLicenseURL)
        return [text for text in texts if text]

    def _save_additions(self, additions: Additions, output_path: Path) -> None:
        directory = UfoDirectory(self.path)
        lib = directory.read_plist("lib.plist")
        listed_names = lib.get("public.glyphOrder", [])
        # List the unlisted glyphs explicitly, or the new glyphs would precede them.
        order = [
            *listed_names,
            *makeOfficialGlyphOrder(dict.fromkeys(directory.glyph_names), listed_names),
        ]
        info = _build_extended_info(directory, additions)
        info |= self._extend_windows_metrics(directory, additions)
        shapes: dict[str, NamedGlyph] = {}
        names = {
            glyph.char: self._add_glyph(directory, glyph, shapes) for glyph in additions.glyphs
        }
        # A shape from an earlier run is reused as it is, since it may have been corrected.
        if shape_names := [name for name in sorted(shapes) if name not in directory]:
            lib[SKIP_EXPORT_KEY] = [*lib.get(SKIP_EXPORT_KEY, []), *shape_names]
        for name in shape_names:
            shape = replace(shapes[name], units_per_em=round(self.units_per_em))
            directory.set_glif(name, format_glif(shape))
        substitutions = {
            names[form.char]: self._add_vertical_form(directory, form, names[form.char])
            for form in additions.vertical_forms
        }
        order += [*names.values(), *substitutions.values(), *shape_names]
        lib["public.glyphOrder"] = list(dict.fromkeys(order))
        if OPENTYPE_META_KEY in lib:
            lib[OPENTYPE_META_KEY] |= extend_script_tags(
                lib[OPENTYPE_META_KEY], additions.code_pages
            )
        names = self._glyph_names | names
        kerning = {
            (names[left], names[right]): value for (left, right), value in additions.kerning.items()
        }
        self._add_layout(directory, substitutions, kerning)
        directory.set_plist("lib.plist", lib)
        directory.set_plist("fontinfo.plist", info)
        directory.save(output_path)

    def _extend_windows_metrics(
        self, directory: UfoDirectory, additions: Additions
    ) -> dict[str, int]:
        """Return the font info keys that must grow, or Windows would clip the new glyphs."""
        info, (y_min, y_max), changes = self._ufo.info, additions.y_range, {}
        for key, sign, extent in (
            ("openTypeOS2WinAscent", 1, y_max),
            ("openTypeOS2WinDescent", -1, -y_min),
        ):
            if extent <= getAttrWithFallback(info, key):
                continue
            if getattr(info, key) is not None:
                changes[key] = extent
            # fontgen derives an omitted key from the outlines, but ufo2ft from the line metrics.
            elif LIB_KEY not in self._ufo.lib:
                glifs = map(directory.read_glif, directory.glyph_names)
                ys = (float(y) for glif in glifs for y in set(_POINT_Y_PATTERN.findall(glif)))
                changes[key] = max(extent, math.ceil(max((sign * y for y in ys), default=0)))
        return changes

    def _add_layout(
        self,
        directory: UfoDirectory,
        substitutions: Mapping[str, str],
        kerning: Mapping[tuple[str, str], int],
    ) -> None:
        """Add vertical `substitutions` and `kerning`, by glyph name."""
        text = old_text = directory.read_text("features.fea")
        if substitutions:
            # The UFO merge maintains only generated features, so it would leave a `vrt2` stale.
            tags = self._handwritten_features | ({"vert"} if LIB_KEY in self._ufo.lib else set())
            text = add_vertical_rules(text, substitutions, tags)
        if kerning:
            nested_kerning = directory.read_plist("kerning.plist")
            for (left, right), value in kerning.items():
                nested_kerning.setdefault(left, {}).setdefault(right, value)
            directory.set_plist("kerning.plist", nested_kerning)
            # Compilers ignore kerning.plist if the `kern` feature is handwritten.
            if "kern" in self._handwritten_features:
                text = add_kerning_rules(text, kerning)
        if text != old_text:
            directory.set_text("features.fea", text)

    def _add_vertical_form(self, directory: UfoDirectory, form: Glyph, base_name: str) -> str:
        """Add the vertical `form` of the glyph `base_name`, and return its name."""
        name = find_unused_name(base_name + VERTICAL_SUFFIX, directory)
        new_glyph = parse_glif(
            name, format_glif(NamedGlyph(name, None, form.outline, form.advance))
        )
        new_glyph.height, new_glyph.lib = 0, {}
        self._copy_vertical_metrics(new_glyph)
        directory.set_glyph(new_glyph)
        return name

    def _add_glyph(
        self, directory: UfoDirectory, glyph: Glyph, shapes: dict[str, NamedGlyph]
    ) -> str:
        """Add `glyph` and return its name. An empty glyph of only this character is reused."""
        named_glyph = split_components(glyph, shapes)
        parsed_glyph = parse_glif(named_glyph.name, format_glif(named_glyph))
        new_glyph = UfoGlyph(
            find_unused_name(named_glyph.name, directory), unicodes=parsed_glyph.unicodes
        )
        if glyph.char in self._glyph_names:
            empty_glyph = directory.read_glyph(self._glyph_names[glyph.char])
            if empty_glyph.unicodes == parsed_glyph.unicodes:
                new_glyph = empty_glyph
            else:
                empty_glyph.unicodes.remove(ord(glyph.char))
                directory.set_glyph(empty_glyph)
        new_glyph.contours, new_glyph.width = parsed_glyph.contours, parsed_glyph.width
        new_glyph.components = parsed_glyph.components
        if named_glyph.note:
            new_glyph.note, new_glyph.markColor = parsed_glyph.note, parsed_glyph.markColor
        self._copy_vertical_metrics(new_glyph)
        directory.set_glyph(new_glyph)
        return str(new_glyph.name)

    def _copy_vertical_metrics(self, new_glyph: UfoGlyph) -> None:
        """Use those of a full-width glyph of the font, or else of the em box."""
        if self._alignment_sample:
            sample_glyph = self._ufo[self._glyph_names[self._alignment_sample[0]]]
            new_glyph.height = sample_glyph.height
            new_glyph.verticalOrigin = sample_glyph.verticalOrigin
        else:
            new_glyph.height = self.units_per_em
            new_glyph.verticalOrigin = round(EM_TOP * self.units_per_em / EM)


def _build_extended_info(directory: UfoDirectory, additions: Additions) -> dict[str, object]:
    info = directory.read_plist("fontinfo.plist")
    for key, texts in (
        ("copyright", additions.notices),
        ("openTypeNameLicense", [additions.licence]),
    ):
        if any(texts):
            info[key] = append_notices(info.get(key), texts)
    range_bits = intersectUnicodeRanges(ord(glyph.char) for glyph in additions.glyphs)
    # If the UFO omits these keys, compilers derive them from its characters.
    for key, bits in (
        ("openTypeOS2UnicodeRanges", range_bits),
        ("openTypeOS2CodePageRanges", additions.code_pages),
    ):
        if key in info:
            info[key] = sorted({*info[key], *bits})
    return info
