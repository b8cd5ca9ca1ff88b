"""The three-way merge of generated glyphs and metadata into a UFO."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ufo2ft.constants import OPENTYPE_META_KEY
from ufoLib2.objects import Glyph as UfoGlyph

from fontgen.assembly.components import SKIP_EXPORT_KEY
from fontgen.assembly.feature_merge import merge_features
from fontgen.assembly.features import build_feature_text
from fontgen.assembly.fontinfo import (
    CODE_PAGES_KEY,
    add_fontinfo_notices,
    build_script_tags,
    get_units_per_em,
)
from fontgen.assembly.glif import (
    copy_editor_data,
    find_component_names,
    format_glif,
)
from fontgen.assembly.glyph_names import GlyphNames, index_by_code_point
from fontgen.assembly.merge_base import LIB_KEY, PINNED, MergeBase, hash_glif
from fontgen.assembly.named_glyph import NamedGlyph
from fontgen.assembly.ufo_directory import UfoDirectory, parse_glif
from fontgen.assembly.vertical import VERTICAL_SUFFIX
from fontgen.em import EM
from fontgen.errors import InputError, format_char

_GLYPH_ORDER_KEY = "public.glyphOrder"


class UfoMerger:
    """An incoming value replaces only one that still equals the merge base.

    Incoming glyphs and kerning are in fontgen's em, and are scaled to that of the UFO.
    """

    def __init__(self, path: Path) -> None:
        self.directory = UfoDirectory(path)
        self.lib = self.directory.read_plist("lib.plist")
        base = MergeBase.from_lib(self.directory, self.lib)
        if base:
            self.directory.validate_version()
        elif path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(
                f"Output {path} exists and was not created by fontgen. Choose another path, or "
                "add to it with `fontgen extend`."
            )
        self.base = base or MergeBase()
        self.info = self.directory.read_plist("fontinfo.plist")
        self.units_per_em = get_units_per_em(self.info, path)
        self.written_names: set[str] = set()
        self._used_shape_names: set[str] = set()

    @cached_property
    def _glifs(self) -> dict[str, bytes]:
        """The files as they were before the merge."""
        return {name: self.directory.read_glif(name) for name in self.directory.glyph_names}

    @cached_property
    def _edited_glyphs(self) -> dict[str, UfoGlyph]:
        """The manually changed or added glyphs. A difference in XML formatting is no change."""
        return {
            name: glyph
            for name, glif in self._glifs.items()
            if not self.base.matches_glif(name, glif)
            and not self.base.matches_glyph(
                glyph := self.directory.read_glyph(name), self.units_per_em
            )
        }

    @cached_property
    def _edited_names_by_code_point(self) -> Mapping[int, str]:
        return index_by_code_point(self._edited_glyphs.values())

    def merge_glyphs(self, glyphs: Sequence[NamedGlyph], drawn_names: Collection[str]) -> list[str]:
        """Write `glyphs`, except over manual edits and deletions, whose names are returned.

        A glyph that was traced from a drawing is also kept, unless it is among `drawn_names` again.
        The vertical form of a kept glyph is skipped: it would be derived from another outline.
        """
        protected_names = self._get_edited_and_deleted_names()
        protected_names |= set(self.base.drawn).difference(drawn_names)
        preserved_names: list[str] = []
        for glyph in glyphs:
            if (
                glyph.name in protected_names
                or glyph.code_point in self._edited_names_by_code_point
            ):
                preserved_names.append(glyph.name)
                protected_names.add(glyph.name)
            elif glyph.name.removesuffix(VERTICAL_SUFFIX) not in protected_names:
                self._write_glyph(glyph)
        self._extend_lib_list(
            _GLYPH_ORDER_KEY, (g.name for g in glyphs if g.name in self.written_names)
        )
        drawn = sorted(self.written_names.intersection(drawn_names).union(self.base.drawn))
        self.base = replace(self.base, drawn=drawn)
        return preserved_names

    def pin_glyph(self, glyph: NamedGlyph, vertical_forms: Iterable[NamedGlyph]) -> None:
        """Write `glyph` as a manual edit. Its character keeps its name, anchors and lib keys."""
        assert glyph.code_point is not None
        name = self._edited_names_by_code_point.get(glyph.code_point, glyph.name)
        new_glyph = parse_glif(name, format_glif(glyph.scale_to(self.units_per_em)))
        if name in self._glifs:
            old_glyph = self.directory.read_glyph(name)
            if glyph.code_point not in old_glyph.unicodes:
                raise InputError(
                    f"Glyph {name} in {self.directory.path} was edited and no longer encodes "
                    f"{format_char(chr(glyph.code_point))}. Rename it first."
                )
            copy_editor_data(old_glyph, new_glyph)
        self.directory.set_glyph(new_glyph)
        self._record_glyph(name, glyph, PINNED)
        self._extend_lib_list(_GLYPH_ORDER_KEY, [name])
        for form in vertical_forms:
            form_names = self._get_glyph_names().find_vertical_forms()
            form_name = form_names.get(name, name + VERTICAL_SUFFIX)
            if form_name not in self._get_edited_and_deleted_names():
                self._write_glyph(replace(form, name=form_name))
                self._extend_lib_list(_GLYPH_ORDER_KEY, [form_name])

    def merge_shapes(self, shapes: Mapping[str, NamedGlyph]) -> None:
        """Add those of `shapes` that the written glyphs use, and delete unused, unedited shapes.

        A shape that exists is never overwritten, so a correction applies to new glyphs too.
        """
        used_names = self._used_shape_names.union(
            *(
                find_component_names(glif)
                for name, glif in self._glifs.items()
                if name not in self.written_names
            )
        )
        new_names = sorted(name for name in self._used_shape_names if name not in self.directory)
        for name in new_names:
            self._write_glyph(shapes[name])
        unused_names = {
            name
            for name in self.base.shapes
            if name not in used_names and name not in self._edited_glyphs
        }
        for name in unused_names:
            self.base.glyphs.pop(name, None)
            if name in self.directory:
                self.directory.delete_glyph(name)
        for key in (_GLYPH_ORDER_KEY, SKIP_EXPORT_KEY):
            if new_names or key in self.lib:
                self.lib[key] = [name for name in self.lib.get(key, []) if name not in unused_names]
                self._extend_lib_list(key, new_names)
        self.base = replace(
            self.base, shapes=sorted({*self.base.shapes, *new_names} - unused_names)
        )

    def merge_info(self, info: dict[str, Any]) -> None:
        """Merge `info`, which is in the UFO's units. Edited texts receive the required notices."""
        merged_info, base_info = _merge_mappings(self.base.info, self.info, info)
        self.info = add_fontinfo_notices(merged_info, self.base.get_required_notices())
        self.directory.set_plist("fontinfo.plist", self.info)
        meta = build_script_tags(self.info.get(CODE_PAGES_KEY, ()))
        current_meta = self.lib.get(OPENTYPE_META_KEY, {})
        self.lib[OPENTYPE_META_KEY], base_meta = _merge_mappings(self.base.meta, current_meta, meta)
        self.base = replace(self.base, info=base_info, meta=base_meta)

    def merge_kerning(self, kerning: Mapping[tuple[str, str], int], names: set[str]) -> None:
        """Merge the `kerning` among the glyphs `names`. Pairs with any other glyph are kept."""
        glyph_names = self._get_glyph_names()
        names = set(map(glyph_names.resolve_name, names))
        base, current = (
            glyph_names.resolve_pairs(_flatten_kerning(rows))
            for rows in (self.base.kerning, self.directory.read_plist("kerning.plist"))
        )
        incoming = glyph_names.resolve_pairs(
            {pair: round(value * self.units_per_em / EM) for pair, value in kerning.items()}
        )
        incoming |= {pair: value for pair, value in base.items() if not names.issuperset(pair)}
        merged, base = _merge_mappings(base, current, incoming)
        self.directory.set_plist("kerning.plist", _nest_kerning(merged))
        self.base = replace(self.base, kerning=_nest_kerning(base))

    def save(self) -> None:
        """Merge the generated features, store the merge base, and save the UFO."""
        features = build_feature_text(self._get_glyph_names(), self.units_per_em)
        current_features = self.directory.read_text("features.fea")
        merged_features = merge_features(self.base.features, current_features, features)
        if merged_features != current_features:
            self.directory.set_text("features.fea", merged_features)
        self.base = replace(self.base, features=features)
        self.directory.set_plist("lib.plist", {**self.lib, LIB_KEY: self.base.to_lib()})
        self.directory.save(self.directory.path)

    def _get_glyph_names(self) -> GlyphNames:
        return GlyphNames(set(self.directory.glyph_names), self._edited_names_by_code_point)

    def _get_edited_and_deleted_names(self) -> set[str]:
        deleted_names = {name for name in self.base.glyphs if name not in self.directory}
        return self._edited_glyphs.keys() | deleted_names

    def _write_glyph(self, glyph: NamedGlyph) -> None:
        name, glif = glyph.name, format_glif(glyph.scale_to(self.units_per_em))
        if name in self._glifs and not self.base.matches_glif(name, self._glifs[name]):
            # An editor has saved the glyph unchanged, and may have added keys to its lib.
            new_glyph = parse_glif(name, glif)
            copy_editor_data(self.directory.read_glyph(name), new_glyph)
            self.directory.set_glyph(new_glyph)
        else:
            self.directory.set_glif(name, glif)
        self._record_glyph(name, glyph, hash_glif(glif))

    def _record_glyph(self, name: str, glyph: NamedGlyph, digest: str) -> None:
        self.base.glyphs[name] = digest
        self.written_names.add(name)
        self._used_shape_names.update(component.base_name for component in glyph.components)

    def _extend_lib_list(self, key: str, names: Iterable[str]) -> None:
        self.lib[key] = list(dict.fromkeys([*self.lib.get(key, []), *names]))


def _merge_mappings(base: Mapping, current: Mapping, incoming: Mapping) -> tuple[dict, dict]:
    """Return the merged mapping and the next merge base, from which each edit still differs."""
    edited_keys = {
        key
        for key in {*base, *current}
        if current.get(key) not in (base.get(key), incoming.get(key, base.get(key)))
    }
    accepted = {key: value for key, value in incoming.items() if key not in edited_keys}
    return (
        accepted | {key: current[key] for key in edited_keys if key in current},
        accepted | {key: base[key] for key in edited_keys if key in base},
    )


def _flatten_kerning(kerning: Mapping[str, Mapping[str, int]]) -> dict[tuple[str, str], int]:
    return {
        (first, second): value for first, row in kerning.items() for second, value in row.items()
    }


def _nest_kerning(kerning: Mapping[tuple[str, str], int]) -> dict[str, dict[str, int]]:
    rows: dict[str, dict[str, int]] = {}
    for (first, second), value in kerning.items():
        rows.setdefault(first, {})[second] = value
    return rows
