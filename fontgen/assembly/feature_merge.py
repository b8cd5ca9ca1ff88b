"""Combines generated features and kerning with a feature file that the designer has edited."""

import itertools
import logging
import re
from collections.abc import Iterator
from typing import Any

import ufoLib2
from fontTools.feaLib import ast
from fontTools.feaLib.error import FeatureLibError
from ufo2ft.featureCompiler import parseLayoutFeatures

from fontgen.assembly.glyph_names import GlyphNames

logger = logging.getLogger(__name__)

_FEATURE_PATTERN = re.compile(
    r"^[ \t]*feature\s+(\w+)\s*\{(.*?)\}\s*\1\s*;", re.DOTALL | re.MULTILINE
)
_TABLE_PATTERN = re.compile(r"table (\w+) \{.*?\} \1;", re.DOTALL)
_KERNING_MARKER = "# Automatic Code"
"""ufo2ft omits the UFO's kerning from a font with a `kern` feature that lacks this comment."""


def merge_features(base: str, current: str, incoming: str) -> str:
    """Return `current` with the changes from `base` to `incoming`, which are both generated.

    Rules are merged one by one. A new rule is omitted if its feature already names its glyph.
    """
    if current.split() == base.split():
        return incoming
    base_rules, incoming_rules = _parse_rules(base), _parse_rules(incoming)
    for tag, rule in base_rules:
        if (tag, rule) not in incoming_rules:
            for block in _find_feature_blocks(current, tag)[::-1]:
                body = _compile_text_pattern(f"{rule};").sub("", block[2])
                current = current[: block.start(2)] + body + current[block.end(2) :]
    for tag, rule in reversed(incoming_rules):
        if (tag, rule) not in base_rules and not _has_rule(current, tag, _get_glyph_name(rule)):
            current = _insert_rule(current, tag, rule)
    incoming_tables = {table[1]: table[0] for table in _TABLE_PATTERN.finditer(incoming)}
    for table in _TABLE_PATTERN.finditer(base):
        if (incoming_table := incoming_tables.get(table[1], table[0])) != table[0]:
            current = _compile_text_pattern(table[0]).sub(f"\n{incoming_table}", current)
    return current


def find_lost_rules(
    base: str, incoming: str, merged: str, names: GlyphNames
) -> list[tuple[str, str]]:
    """Return each feature tag and existing glyph that `base` has a rule for, but no other text."""
    rules = ((tag, names.resolve_name(_get_glyph_name(rule))) for tag, rule in _parse_rules(base))
    return [
        (tag, name)
        for tag, name in rules
        if name in names.names and not _has_rule(f"{incoming}\n{merged}", tag, name)
    ]


def combine_kerning(ufo: ufoLib2.Font, is_generated: bool) -> None:
    """Make ufo2ft compile the kerning of `ufo` as well as any hand-written `kern` feature.

    Hand-written pairs take precedence. Unless fontgen generated the UFO, the feature replaces the
    kerning as in other compilers, and that is logged.
    """
    text = ufo.features.text or ""
    if not ufo.kerning or not re.search(r"\b(kern|include)\b", text):
        return
    try:
        statements = parseLayoutFeatures(ufo).statements
    except FeatureLibError:
        return  # The compiler reports it.
    blocks = [s for s in statements if isinstance(s, ast.FeatureBlock) and s.name == "kern"]
    if not blocks or any(_KERNING_MARKER in block.asFea() for block in blocks):
        return
    if not is_generated:
        logger.warning(
            "The kern feature of %s replaces its %d kerning pairs. To compile both, add the "
            "comment %r to the feature.",
            ufo.path,
            len(ufo.kerning),
            _KERNING_MARKER,
        )
        return
    written_pairs = {pair for block in blocks for pair in _enumerate_pairs(block)}
    for first, second in list(ufo.kerning):
        sides = (ufo.groups.get(name, [name]) for name in (first, second))
        pairs = set(itertools.product(*sides))
        if pairs <= written_pairs:
            del ufo.kerning[first, second]
        else:
            ufo.kerning.update(dict.fromkeys(pairs & written_pairs, 0))
    if ufo.kerning:
        ufo.features.text = f"{text}\nfeature kern {{\n{_KERNING_MARKER}\n}} kern;\n"


def _enumerate_pairs(block: Any) -> Iterator[tuple[str, str]]:
    for statement in block.statements:
        if isinstance(statement, ast.PairPosStatement):
            yield from itertools.product(statement.glyphs1.glyphSet(), statement.glyphs2.glyphSet())
        elif isinstance(statement, ast.LookupReferenceStatement):
            yield from _enumerate_pairs(statement.lookup)
        elif isinstance(statement, ast.Block):
            yield from _enumerate_pairs(statement)


def _parse_rules(generated_text: str) -> list[tuple[str, str]]:
    """Return the feature tag and the text of each rule."""
    return [
        (tag, rule.strip())
        for tag, body in _FEATURE_PATTERN.findall(generated_text)
        for rule in body.split(";")[:-1]
    ]


def _get_glyph_name(rule: str) -> str:
    return rule.split()[1]


def _find_feature_blocks(text: str, tag: str) -> list[re.Match[str]]:
    return [block for block in _FEATURE_PATTERN.finditer(text) if block[1] == tag]


def _has_rule(text: str, tag: str, glyph_name: str) -> bool:
    return any(
        glyph_name in re.findall(r"[\w.-]+", block[2]) for block in _find_feature_blocks(text, tag)
    )


def _insert_rule(text: str, tag: str, rule: str) -> str:
    """Insert `rule` first in its feature, where it applies to every script and language."""
    if not (blocks := _find_feature_blocks(text, tag)):
        return f"{text}\nfeature {tag} {{\n    {rule};\n}} {tag};\n"
    index = blocks[0].start(2)
    return f"{text[:index]}\n    {rule};{text[index:]}"


def _compile_text_pattern(text: str) -> re.Pattern[str]:
    """Return a pattern for `text` and the whitespace before it, however it is indented."""
    return re.compile(r"\n?[ \t]*" + r"\s+".join(map(re.escape, text.split())))
