"""Conversion of `--fonts` to a corpus with the characters that the splits need."""

import string
import sys
from collections.abc import Sequence
from pathlib import Path

from fontgen.charsets import get_charset, get_script
from fontgen_train.corpus.discovery import MessageCallback
from fontgen_train.corpus.prepare import END_OF_HANZI, SCRIPT_FRACTIONS, prepare_corpus
from fontgen_train.evaluation.splits import KAZAKH_AND_UYGHUR, SPLITS, EvalSettings

LETTERS = string.ascii_letters + get_charset("cyrillic") + KAZAKH_AND_UYGHUR
CJK_SCRIPTS = frozenset({"hanzi", "hangul", "kana"})


def list_eval_chars(settings: EvalSettings) -> str:
    """Return every character that can be a reference or a target in the selected splits."""
    splits = [SPLITS[name] for name in settings.splits]
    reference_scripts = {split.reference_script for split in splits}
    cjk_chars = (char for char in map(chr, range(END_OF_HANZI)) if get_script(char) in CJK_SCRIPTS)
    return "".join(
        char
        for char in (*LETTERS, *cjk_chars)
        if get_script(char) in reference_scripts or any(split.is_target(char) for split in splits)
    )


def prepare_eval_corpus(
    path: Path,
    fonts: Sequence[Path],
    sources: Sequence[Path],
    settings: EvalSettings,
    on_message: MessageCallback,
) -> None:
    """Write a corpus with enough glyphs per face for every split.

    `prepare_corpus` truncates each face, common characters first, which by default drops Cyrillic.
    """
    # One hangul in 7 is held out; the factor of 10 leaves a margin for sampling variance.
    required_count = max(
        len(LETTERS) / SCRIPT_FRACTIONS["latin"], 10 * settings.chars / SCRIPT_FRACTIONS["hangul"]
    )
    prepare_corpus(
        path,
        fonts,
        sources,
        chars=list_eval_chars(settings),
        glyphs=sys.maxsize if settings.reference_text else round(required_count),
        hold_out=(),
        on_message=on_message,
    )
