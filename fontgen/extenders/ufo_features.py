"""Adds vertical forms and kerning to the text of a UFO's features.fea."""

import re
from collections.abc import Collection, Mapping

import ufoLib2
from fontTools.feaLib import ast
from fontTools.feaLib.error import FeatureLibError
from ufo2ft.featureCompiler import parseLayoutFeatures

_INSERTION_MARKER_PATTERN = re.compile(r"\s*# Automatic Code")
"""In a handwritten `kern` feature, this comment tells compilers to add kerning.plist."""


def find_handwritten_features(ufo: ufoLib2.Font) -> set[str]:
    """Return the tags of the features, in any included file too, that compilers leave as they are.

    Raise `ValueError` if the feature file is invalid.
    """
    try:
        statements = parseLayoutFeatures(ufo).statements
    except FeatureLibError as error:
        raise ValueError(f"its features do not compile ({error})") from error
    blocks = [statement for statement in statements if isinstance(statement, ast.FeatureBlock)]
    generated_tags = {
        block.name
        for block in blocks
        for statement in block.statements
        if isinstance(statement, ast.Comment) and _INSERTION_MARKER_PATTERN.match(statement.text)
    }
    return {block.name for block in blocks} - (generated_tags & {"kern"})


def add_vertical_rules(
    text: str, substitutions: Mapping[str, str], feature_tags: Collection[str]
) -> str:
    """Return the feature file `text` with `substitutions`, by glyph name, in `vert` and `vrt2`."""
    rules = "".join(f"\n    sub {name} by {form};" for name, form in substitutions.items())
    # A filled-in empty glyph may have a rule already, and a lookup cannot hold two for one glyph.
    has_existing_rule = not substitutions.keys().isdisjoint(re.findall(r"[\w.-]+", text))
    # `vrt2` overrides `vert`, so a new `vrt2` would hide the font's existing vertical forms.
    has_only_vert = "vert" in feature_tags and "vrt2" not in feature_tags
    for tag in ["vert"] if has_only_vert else ["vert", "vrt2"]:
        lookup_name = f"{tag}_{next(iter(substitutions.values()))}"
        code = f"\n    lookup {lookup_name} {{{rules}\n    }} {lookup_name};"
        # Rules that open a block apply to every script, and join the lookup of those that follow.
        if match := re.search(rf"^[^#\n]*?\bfeature\s+{tag}\s*(useExtension\s*)?{{", text, re.M):
            text = (
                text[: match.end()] + (code if has_existing_rule else rules) + text[match.end() :]
            )
        else:
            text += f"\nfeature {tag} {{{rules}\n}} {tag};\n"
    return text


def add_kerning_rules(text: str, kerning: Mapping[tuple[str, str], int]) -> str:
    """Return the feature file `text` with a further `kern` block."""
    rules = "".join(
        f"    pos \\{left} \\{right} {value};\n" for (left, right), value in sorted(kerning.items())
    )
    return f"{text}\nfeature kern {{\n{rules}}} kern;\n"
