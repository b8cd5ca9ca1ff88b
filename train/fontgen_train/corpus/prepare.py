"""Preparing a corpus from fonts: selecting its faces, their roles and their characters."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from fontgen.charsets import get_script
from fontgen.errors import InputError
from fontgen.licences import UNSTATED
from fontgen.sources.bundled import load_bundled_faces
from fontgen_train.config import MAX_GLYPHS_PER_FACE
from fontgen_train.corpus.discovery import (
    FaceDescriptor,
    MessageCallback,
    describe_font,
    find_faces,
)
from fontgen_train.corpus.store import CorpusFace, FontSubset, GlyphSdfs, write_corpus

SCRIPT_FRACTIONS = {"hanzi": 0.66, "hangul": 0.22, "kana": 0.07, "latin": 0.05}
"""Each script's fraction of the glyphs of a truncated face that covers all of these scripts."""
MIN_BYTES_PER_FACE = 100_000
"""About thirty glyphs."""
END_OF_HANZI = 0x32400
"""The exclusive upper bound of the code points that a corpus takes by default."""


def prepare_corpus(
    path: Path,
    fonts: Sequence[Path],
    sources: Sequence[Path] = (),
    *,
    licence: str = UNSTATED,
    chars: str = "",
    glyphs: int = MAX_GLYPHS_PER_FACE,
    megabytes: float = math.inf,
    hold_out: Sequence[str] | None = None,
    outlines: bool = False,
    on_message: MessageCallback = lambda message: None,
) -> None:
    """Write a corpus of `fonts` to `path`, with `sources` (default: the bundled faces) as content.

    `licence` is recorded for faces that declare none. `chars` restricts the characters, `glyphs`
    limits the glyph count of each face, and `megabytes` limits the file size. `hold_out` names the
    families that are used only for evaluation; by default, one in twelve is. With `outlines`,
    fonts are stored as outlines rather than as SDFs.
    """
    if outlines and megabytes < math.inf:
        raise InputError(
            f"--megabytes {megabytes:g} cannot be combined with --outlines. Use --glyphs to limit "
            "the size."
        )
    requested_chars = "".join(
        char
        for char in chars or map(chr, range(END_OF_HANZI))
        if get_script(char) in SCRIPT_FRACTIONS
    )
    source_paths = sources or [face.path for face in load_bundled_faces()]
    source_faces = [describe_font(source_path, 0, requested_chars) for source_path in source_paths]
    available_chars = "".join(sorted(set().union(*(source.chars for source in source_faces))))
    faces = list(find_faces(fonts, available_chars, on_message))
    if not faces:
        raise InputError(
            f"No usable face is in --fonts {', '.join(map(str, fonts))}. Pass TTF, OTF, TTC or "
            "WOFF2 files, or directories of images named like 永.png, with characters that a "
            "source has."
        )
    held_out_families = _select_held_out_families(faces, source_faces, hold_out)
    if held_out_families:
        on_message(f"Held out for evaluation: {', '.join(sorted(held_out_families))}.")
    rank_by_char = _rank_chars(faces)
    chars_by_face = [
        "".join(sorted(face.chars, key=rank_by_char.__getitem__)[:glyphs]) for face in faces
    ]
    target_chars = set().union(*chars_by_face)
    source_faces = [source for source in source_faces if not target_chars.isdisjoint(source.chars)]
    size_limits = _compute_size_limits(len(source_faces), len(faces), megabytes)

    def build_corpus_face(face: FaceDescriptor, role: str) -> CorpusFace:
        face_licence = licence if face.licence == UNSTATED else face.licence
        return CorpusFace(face.name, face.family, face_licence, role)

    stored_source_chars: set[str] = set()

    def record_stored_chars(glyph_sdfs: GlyphSdfs) -> GlyphSdfs:
        for char, sdf in glyph_sdfs:
            yield char, sdf
            stored_source_chars.add(char)  # Reached only if the glyph fitted in the size limit.

    def read_glyphs(face: FaceDescriptor, face_chars: str) -> GlyphSdfs | FontSubset:
        return face.subset(face_chars) if outlines and face.subset else face.rasterize(face_chars)

    def read_faces() -> Iterator[tuple[CorpusFace, GlyphSdfs | FontSubset]]:
        for source in source_faces:
            ranked = sorted(target_chars.intersection(source.chars), key=rank_by_char.__getitem__)
            source_glyphs = read_glyphs(source, "".join(ranked))
            if isinstance(source_glyphs, FontSubset):
                stored_source_chars.update(source_glyphs.chars)
            else:
                source_glyphs = record_stored_chars(source_glyphs)
            yield build_corpus_face(source, "source"), source_glyphs
        for number, (face, face_chars) in enumerate(zip(faces, chars_by_face, strict=True), 1):
            on_message(
                f"{'Packing' if outlines else 'Rasterizing'} {face.name} ({number} of {len(faces)})"
            )
            role = "held-out" if face.family in held_out_families else "train"
            paired_chars = "".join(char for char in face_chars if char in stored_source_chars)
            yield build_corpus_face(face, role), read_glyphs(face, paired_chars)

    write_corpus(path, read_faces(), size_limits)


def _select_held_out_families(
    faces: list[FaceDescriptor], sources: list[FaceDescriptor], hold_out: Sequence[str] | None
) -> set[str]:
    """Entire families are held out, because a face's other weights would leak its design."""
    families = {face.family for face in faces}
    if hold_out is None:
        candidates = sorted(families - {source.family for source in sources})
        count = max(1, len(candidates) // 12) if len(candidates) >= 4 else 0
        return set(random.Random(0).sample(candidates, count))
    if unknown_families := set(hold_out) - families:
        raise InputError(
            f"--hold-out names the family {min(unknown_families)!r}, which no font belongs to. "
            f"Use a family such as {', '.join(sorted(families)[:8])}."
        )
    return set(hold_out)


def _rank_chars(faces: list[FaceDescriptor]) -> dict[str, float]:
    """Return sort keys under which every prefix has the scripts in SCRIPT_FRACTIONS.

    Within a script, the characters that more faces cover come first.
    """
    face_counts = Counter(char for face in faces for char in face.chars)
    shuffled_chars = random.Random(0).sample(sorted(face_counts), len(face_counts))
    chars_by_script = defaultdict(list)
    for char in sorted(shuffled_chars, key=face_counts.__getitem__, reverse=True):
        chars_by_script[get_script(char)].append(char)
    return {
        char: (index + 1) / SCRIPT_FRACTIONS[script]
        for script, chars in chars_by_script.items()
        for index, char in enumerate(chars)
    }


def _compute_size_limits(source_count: int, face_count: int, megabytes: float) -> list[float]:
    """Return the maximum file size, in bytes, after each source and then after each face.

    The limits are cumulative, so the space that one face leaves unused goes to the next.
    """
    # A source pairs with faces of every script, so in a large corpus it gets a larger quota.
    quotas = [min(3, max(1, face_count / source_count / 4))] * source_count + [1] * face_count
    min_bytes = MIN_BYTES_PER_FACE * (sum(quotas) + 2)
    if megabytes * 1e6 < min_bytes:
        raise InputError(
            f"--megabytes {megabytes:g} is too small for {face_count} faces and {source_count} "
            f"sources. Pass --megabytes {math.ceil(min_bytes / 1e6)} or more, or fewer fonts."
        )
    overhead_bytes = 2 * MIN_BYTES_PER_FACE  # The tables' own pages, and write_corpus's margin.
    return [
        overhead_bytes + (megabytes * 1e6 - overhead_bytes) * cumulative_quota / sum(quotas)
        for cumulative_quota in accumulate(quotas)
    ]
