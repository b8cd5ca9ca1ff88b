"""Selection of the faces, references and target characters of each split."""

import random
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from fontgen.charsets import get_charset, get_script
from fontgen.errors import InputError
from fontgen.model.store import Provenance
from fontgen_train.corpus.sampler import is_held_out_char
from fontgen_train.corpus.store import CorpusFace

MIN_TARGET_CHARS = 4
"""A face with fewer of a split's characters is treated as not covering the split."""
_ALPHABETS = ("kazakh-cyrillic", "kazakh-latin", "uyghur-cyrillic", "uyghur-latin")
KAZAKH_AND_UYGHUR = "".join(
    sorted(
        {char for name in _ALPHABETS for char in get_charset(name)}.difference(
            get_charset("ascii"), get_charset("cyrillic")
        )
    )
)
"""The letters that these alphabets add to English and Russian."""

CharPredicate = Callable[[str], bool]


class FaceIndex(Protocol):
    """Faces and the characters of each, by index. `Corpus` and `FontFileIndex` implement it."""

    faces: list[CorpusFace]
    chars: list[str]

    def get_faces_with_role(self, role: str) -> list[int]: ...


@dataclass(frozen=True)
class Split:
    name: str
    reference_script: str
    is_target: CharPredicate
    seen_fonts: bool | None = None
    """None selects unseen fonts, or seen fonts if no unseen font has the characters."""


def _match_script(script: str, held_out: bool = False) -> CharPredicate:
    return lambda char: get_script(char) == script and is_held_out_char(char) == held_out


def _match_letters(alphabet: str) -> CharPredicate:
    return lambda char: char.isalpha() and unicodedata.name(char, "").startswith(alphabet)


def _match_extended_letters(alphabet: str) -> CharPredicate:
    return set(filter(_match_letters(alphabet), KAZAKH_AND_UYGHUR)).__contains__


SPLITS = {
    split.name: split
    for split in (
        Split("ufuc", "hanzi", _match_script("hanzi", held_out=True), seen_fonts=False),
        Split("sfuc", "hanzi", _match_script("hanzi", held_out=True), seen_fonts=True),
        Split("ufsc", "hanzi", _match_script("hanzi"), seen_fonts=False),
        Split("kana", "hanzi", _match_script("kana")),
        Split("hangul", "hangul", _match_script("hangul", held_out=True)),
        Split("hangul-from-hanzi", "hanzi", _match_script("hangul", held_out=True)),
        Split("latin", "hanzi", _match_letters("LATIN")),
        Split("cyrillic", "hanzi", _match_letters("CYRILLIC")),
        Split("latin-extended", "hanzi", _match_extended_letters("LATIN")),
        Split("cyrillic-extended", "hanzi", _match_extended_letters("CYRILLIC")),
    )
}


@dataclass(frozen=True, kw_only=True)
class EvalSettings:
    """Determines the cases. The fields are keys of the JSON file."""

    splits: tuple[str, ...] = tuple(SPLITS)
    faces: int = 8
    """Maximum faces per split, from as many families as possible."""
    chars: int = 24
    """Maximum target characters per face."""
    references: int = 4
    """Number of random references per face."""
    reference_text: str = ""
    """Fixed references. Each split uses those of its reference script, if there are any."""
    seed: int = 0

    def __post_init__(self) -> None:
        if unknown := [name for name in self.splits if name not in SPLITS]:
            raise InputError(
                f"There is no split {unknown[0]!r}. Give --split one of {', '.join(SPLITS)}."
            )
        for name in ("faces", "chars", "references"):
            if (count := getattr(self, name)) < 1:
                raise InputError(f"The setting {name} is {count}. Use 1 or more.")
        if {get_script(char) for char in self.reference_text} - {"hanzi", "hangul"}:
            raise InputError(
                f"The characters of --ref-text {self.reference_text!r} are not all hanzi or "
                "hangul. Remove the others."
            )


@dataclass(frozen=True)
class EvalCase:
    """One face in one split. Indices refer to the `FaceIndex`."""

    split: str
    face_index: int
    is_seen: bool
    references: str
    chars: str
    source_indices: tuple[int, ...]
    """The sources that have all references and, unless there is a fallback, all of `chars`."""
    fallback_index: int | None = None
    """A source of letters that lacks the references. As in `make`, it uses another's fit."""

    @property
    def is_proportional(self) -> bool:
        return get_script(self.chars[0]) == "latin"


def select_cases(
    index: FaceIndex, settings: EvalSettings, provenances: Sequence[Provenance] = ()
) -> list[EvalCase]:
    """Return the cases, deterministically. A split that no face covers has none."""
    faces_by_seen = _partition_seen_faces(index, provenances)
    cases: list[EvalCase] = []
    for split in (SPLITS[name] for name in dict.fromkeys(settings.splits)):
        for is_seen in (False, True) if split.seen_fonts is None else (split.seen_fonts,):
            candidates = (
                _build_case(index, split, face_index, is_seen, settings)
                for face_index in _interleave_families(index, faces_by_seen[is_seen], settings.seed)
            )
            if split_cases := list(islice(filter(None, candidates), settings.faces)):
                cases += split_cases
                break
    return cases


def _partition_seen_faces(
    index: FaceIndex, provenances: Sequence[Provenance]
) -> dict[bool, list[int]]:
    """Return the faces that all models trained on (True), and of families that none did (False)."""
    names = [_normalize_name(face.name) for face in index.faces]
    default_names = {names[face_index] for face_index in index.get_faces_with_role("train")}
    names_by_model = [
        {_normalize_name(name) for faces in provenance.licences.values() for name in faces}
        or default_names
        for provenance in provenances
    ] or [default_names]
    seen_by_all, seen_by_any = set.intersection(*names_by_model), set.union(*names_by_model)
    seen_families = {
        face.family for face, name in zip(index.faces, names, strict=True) if name in seen_by_any
    }
    targets = {number: face for number, face in enumerate(index.faces) if face.role != "source"}
    return {
        True: [number for number in targets if names[number] in seen_by_all],
        False: [number for number, face in targets.items() if face.family not in seen_families],
    }


def _normalize_name(name: str) -> str:
    """Return a key under which `Klee One Regular` equals `kleeone-regular`."""
    return re.sub(r"[\W_]", "", name.casefold())


def _interleave_families(index: FaceIndex, face_indices: list[int], seed: int) -> list[int]:
    """Shuffle the faces, with one face of every family before the second face of any."""
    shuffled = sorted(
        face_indices, key=lambda number: _create_rng(seed, index.faces[number].name).random()
    )
    families = [index.faces[face_index].family for face_index in shuffled]
    rank_in_family = {
        face_index: families[:position].count(families[position])
        for position, face_index in enumerate(shuffled)
    }
    return sorted(shuffled, key=rank_in_family.__getitem__)


def _build_case(
    index: FaceIndex, split: Split, face_index: int, is_seen: bool, settings: EvalSettings
) -> EvalCase | None:
    """Return None if the face and the sources share too few references or targets."""
    repertoires = {
        source: set(index.chars[source]) for source in index.get_faces_with_role("source")
    }
    face_name, face_chars = index.faces[face_index].name, index.chars[face_index]
    script = split.reference_script
    fixed_references = {char for char in settings.reference_text if get_script(char) == script}
    reference_count = len(fixed_references) or settings.references
    reference_pool = (
        fixed_references.intersection(face_chars)
        if fixed_references
        else set(filter(_match_script(script), face_chars))
    )
    target_pool = set(filter(split.is_target, face_chars))
    eligible_repertoires = [
        chars for chars in repertoires.values() if len(chars & reference_pool) >= reference_count
    ]
    if not eligible_repertoires:
        return None
    repertoire = max(eligible_repertoires, key=lambda chars: len(chars & target_pool))
    references = _shuffle_chars(repertoire & reference_pool, settings.seed, face_name)
    references = references[:reference_count]

    letters = {char for char in target_pool if get_script(char) == "latin"}
    letter_source = max(repertoires, key=lambda source: len(repertoires[source] & letters))
    fallback_index = None
    if len(repertoires[letter_source] & letters) > len(repertoire & letters):
        fallback_index, repertoire = letter_source, repertoires[letter_source]
    # A separate seed keeps the targets the same when the references change.
    candidates = _shuffle_chars(repertoire & target_pool, settings.seed, face_name, "targets")
    targets = "".join(char for char in candidates if char not in references)[: settings.chars]
    if len(targets) < min(MIN_TARGET_CHARS, settings.chars):
        return None
    required_chars = references + targets if fallback_index is None else references
    source_indices = tuple(
        source for source, chars in repertoires.items() if chars.issuperset(required_chars)
    )
    return EvalCase(
        split.name, face_index, is_seen, references, targets, source_indices, fallback_index
    )


def _create_rng(*seed_parts: object) -> random.Random:
    return random.Random(" ".join(map(str, seed_parts)))


def _shuffle_chars(chars: set[str], *seed_parts: object) -> str:
    return "".join(_create_rng(*seed_parts).sample(sorted(chars), len(chars)))
