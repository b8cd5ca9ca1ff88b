"""The JSON report of a run. docs/checks.md documents its fields."""

import json
from collections import Counter
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

from fontgen.files import atomic_write
from fontgen.glyph import Glyph
from fontgen.reporting.result import Result

FORMAT_VERSION = 1
"""Incremented when a field is removed or changes meaning, but not when a field is added."""


def write_report(result: Result, path: Path) -> None:
    text = json.dumps(build_report(result), ensure_ascii=False, indent=1)
    with atomic_write(path) as temp_path:
        # A file name in another encoding decodes to lone surrogates, which must be escaped.
        temp_path.write_bytes(f"{text}\n".encode("utf-8", "backslashreplace"))


def build_report(result: Result) -> dict[str, Any]:
    """Return the report as JSON-serializable values."""
    info, glyphs = result.font.info, result.font.glyphs
    return {
        "version": FORMAT_VERSION,
        "font": {"family": info.family, "style": info.style, "version": info.version},
        "outputs": [str(path) for path in result.outputs],
        "summary": {
            "glyphs": len(glyphs),
            "suspects": len(result.suspects),
            "left_out": len(result.left_out),
            "origins": Counter(glyph.origin for glyph in glyphs),
            "findings": Counter(finding.kind for glyph in glyphs for finding in glyph.findings),
        },
        "references": [
            {
                "name": reference.name,
                "char": reference.char,
                "guess": recognized_char or None,
                "reading": reference.reading,
            }
            for reference, recognized_char in zip_longest(result.references, result.guesses)
        ],
        "weights": result.weights and asdict(result.weights),
        "sources": [asdict(source) for source in result.sources],
        "device": result.device or None,
        "seconds": {stage: round(seconds, 3) for stage, seconds in result.seconds.items()},
        "notes": result.notes,
        "kept": list(result.kept),
        "left_out": [
            _describe_char(char) | {"reason": reason} for char, reason in result.left_out.items()
        ],
        "suspects": [glyph.char for glyph in result.suspects],
        "glyphs": [
            _describe_glyph(glyph) for glyph in sorted(glyphs, key=lambda glyph: glyph.char)
        ],
    }


def _describe_char(char: str) -> dict[str, Any]:
    return {"char": char, "code": f"U+{ord(char):04X}"}


def _describe_glyph(glyph: Glyph) -> dict[str, Any]:
    findings = [
        asdict(finding) | {"severity": round(float(finding.severity), 2)}
        for finding in glyph.findings
    ]
    return _describe_char(glyph.char) | {"origin": glyph.origin, "findings": findings}
