"""Adds vertical forms and kerning to a compiled font's GSUB, GPOS and kern tables."""

import copy
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from fontTools.otlLib import builder
from fontTools.ttLib import TTFont, newTable
from fontTools.ttLib.tables import otTables
from fontTools.ttLib.tables._k_e_r_n import KernTable_format_0
from fontTools.varLib.featureVars import buildFeatureRecord, sortFeatureList

_VERTICAL_FORM_CODE_POINTS = (*range(0xFE10, 0xFE1A), *range(0xFE30, 0xFE49))
_MAX_KERN_SUBTABLE_PAIRS = (0xFFFF - 14) // 6
"""A subtable's length has 16 bits. Its header takes 14 bytes, and each pair 6."""
_NO_REQUIRED_FEATURE = 0xFFFF


def add_vertical_substitutions(
    font: TTFont, substitutions: Mapping[str, str], script_tags: Collection[str]
) -> None:
    """Add `substitutions`, by glyph name, to the `vert` and `vrt2` features of every language."""
    table = _get_layout_table(font, "GSUB", script_tags)
    feature_tags = {record.FeatureTag for record in table.FeatureList.FeatureRecord}
    # `vrt2` overrides `vert`, so a new `vrt2` would hide the font's existing vertical forms.
    tags = ["vert"] if feature_tags & {"vert", "vrt2"} == {"vert"} else ["vert", "vrt2"]
    initial_mapping = {} if "vert" in feature_tags else _find_presentation_forms(font)
    new_lookup_index = None
    for tag in tags:
        _register_feature(table, tag, share_existing=True)
        for feature in _get_features(table, tag):
            # Windows reads only the first subtable of `vrt2`, so an existing one is extended.
            if subtable := next(_get_single_substitutions(table, feature), None):
                subtable.mapping.update(substitutions)
                continue
            if new_lookup_index is None:
                subtable = builder.buildSingleSubstSubtable({**initial_mapping, **substitutions})
                new_lookup_index = _append_lookup(table, builder.buildLookup([subtable]))
            feature.LookupListIndex.append(new_lookup_index)


def add_kerning(
    font: TTFont, kerning: Mapping[tuple[str, str], int], script_tags: Collection[str]
) -> None:
    """Add `kerning`, by pair of glyph names, to each table that holds the font's kerning."""
    has_legacy_kerning = _add_legacy_kerning(font, kerning)
    feature_list = font["GPOS"].table.FeatureList if "GPOS" in font else None
    has_kern_feature = feature_list and _get_features(font["GPOS"].table, "kern")
    # A new `kern` feature would make shapers ignore the kern table.
    if has_legacy_kerning and not has_kern_feature:
        return
    table = _get_layout_table(font, "GPOS", script_tags)
    pairs = {
        pair: (builder.buildValue({"XAdvance": value}), None) for pair, value in kerning.items()
    }
    subtables = builder.buildPairPosGlyphs(pairs, font.getReverseGlyphMap())
    lookup_index = _append_lookup(
        table, builder.buildLookup(subtables, builder.LOOKUP_FLAG_IGNORE_MARKS)
    )
    _register_feature(table, "kern", share_existing=False)
    for feature in _get_features(table, "kern"):
        feature.LookupListIndex.append(lookup_index)
    if "OS/2" in font and font["OS/2"].version >= 2:
        font["OS/2"].usMaxContext = max(font["OS/2"].usMaxContext, 2)


def _add_legacy_kerning(font: TTFont, kerning: Mapping[tuple[str, str], int]) -> bool:
    """Add `kerning` to the kern table. Return False if it has no horizontal pair subtable."""
    subtables = font["kern"].kernTables if "kern" in font else []
    pair_subtables = [
        subtable
        for subtable in subtables
        if isinstance(subtable, KernTable_format_0)
        and subtable.coverage == (0 if subtable.apple else 1)
    ]
    if not pair_subtables:
        return False
    subtable = pair_subtables[0]
    # Windows reads only the first subtable, so the largest adjustments go there.
    for pair in sorted(kerning, key=lambda pair: -abs(kerning[pair])):
        # A subtable that already exceeds the limit has an invalid length, so none can follow it.
        if len(subtable.kernTable) == _MAX_KERN_SUBTABLE_PAIRS:
            subtable = copy.copy(subtable)
            subtable.kernTable = {}
            subtables.append(subtable)
        subtable.kernTable[pair] = kerning[pair]
    return True


def _find_presentation_forms(font: TTFont) -> dict[str, str]:
    """Return the encoded vertical forms, which HarfBuzz substitutes only if `vert` is absent."""
    glyph_names = font.getBestCmap()
    substitutions: dict[str, str] = {}
    for code_point in _VERTICAL_FORM_CODE_POINTS:
        base_code_point = int(
            unicodedata.decomposition(chr(code_point)).rpartition(" ")[2] or "0", 16
        )
        if 0x20 < base_code_point < 0x7F:
            base_code_point += 0xFEE0  # From ASCII to its full-width form.
        if base_code_point and {code_point, base_code_point} <= glyph_names.keys():
            substitutions.setdefault(glyph_names[base_code_point], glyph_names[code_point])
    return substitutions


def _get_layout_table(font: TTFont, table_tag: str, script_tags: Collection[str]) -> Any:
    """Return GSUB or GPOS, after creating it or any of `script_tags` if missing."""
    if table_tag not in font:
        font[table_tag] = newTable(table_tag)
        font[table_tag].table = getattr(otTables, table_tag)()
        font[table_tag].table.Version = 0x10000
    table = font[table_tag].table
    for list_name, field in (
        ("ScriptList", "ScriptRecord"),
        ("FeatureList", "FeatureRecord"),
        ("LookupList", "Lookup"),
    ):
        if getattr(table, list_name, None) is None:
            setattr(table, list_name, getattr(otTables, list_name)())
            setattr(getattr(table, list_name), field, [])
    records = table.ScriptList.ScriptRecord
    scripts = {record.ScriptTag: record.Script for record in records}
    # Shapers fall back to these scripts, so a copy does not change how existing text is shaped.
    fallback_script = scripts.get("DFLT") or scripts.get("dflt") or scripts.get("latn")
    for script_tag in {"DFLT", *script_tags} - scripts.keys():
        record = otTables.ScriptRecord()
        record.ScriptTag = script_tag
        record.Script = copy.deepcopy(fallback_script) or _create_script()
        records.append(record)
    records.sort(key=lambda record: record.ScriptTag)
    return table


def _create_script() -> Any:
    script, language_system = otTables.Script(), otTables.DefaultLangSys()
    language_system.LookupOrder, language_system.FeatureIndex = None, []
    language_system.ReqFeatureIndex = _NO_REQUIRED_FEATURE
    script.DefaultLangSys, script.LangSysRecord = language_system, []
    return script


def _register_feature(table: Any, tag: str, share_existing: bool) -> None:
    """Give the feature `tag` to every language system that lacks it.

    With `share_existing`, they get the font's first such feature, which shapers apply to any script
    in the case of `vert`. Otherwise, or if there is none, they get a new one without lookups.
    """
    records = table.FeatureList.FeatureRecord
    indices = [index for index, record in enumerate(records) if record.FeatureTag == tag]
    feature_index = indices[0] if share_existing and indices else len(records)
    for language_system in _get_language_systems(table):
        if set(indices).isdisjoint(language_system.FeatureIndex):
            language_system.FeatureIndex.append(feature_index)
            if feature_index == len(records):
                records.append(buildFeatureRecord(tag, []))
    sortFeatureList(table)


def _get_language_systems(table: Any) -> Iterator[Any]:
    for script in (record.Script for record in table.ScriptList.ScriptRecord):
        if script.DefaultLangSys:
            yield script.DefaultLangSys
        yield from (record.LangSys for record in script.LangSysRecord)


def _get_features(table: Any, tag: str) -> list[Any]:
    return [
        record.Feature for record in table.FeatureList.FeatureRecord if record.FeatureTag == tag
    ]


def _get_single_substitutions(table: Any, feature: Any) -> Iterator[Any]:
    for lookup_index in feature.LookupListIndex:
        for subtable in table.LookupList.Lookup[lookup_index].SubTable:
            unwrapped = getattr(subtable, "ExtSubTable", subtable)
            if isinstance(unwrapped, otTables.SingleSubst):
                yield unwrapped


def _append_lookup(table: Any, lookup: Any) -> int:
    table.LookupList.Lookup.append(lookup)
    return len(table.LookupList.Lookup) - 1
