"""The character coverage of font files, from which cases are selected without rasterizing."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fontgen.errors import InputError
from fontgen.sources.face import Face
from fontgen.sources.font_set import SourceFontSet
from fontgen_train.corpus.discovery import FONT_SUFFIXES, MessageCallback
from fontgen_train.corpus.store import CorpusFace


class FontFileIndex:
    """A `FaceIndex` of the sources and of the font files at or under `font_paths`.

    Only the first member of a collection is indexed. Files are closed after they are indexed.
    """

    def __init__(
        self,
        font_paths: Sequence[Path],
        source_paths: Sequence[Path],
        chars: str,
        on_message: MessageCallback,
    ) -> None:
        self.paths: list[Path] = []
        self.faces: list[CorpusFace] = []
        self.chars: list[str] = []
        sources = SourceFontSet.open(source_paths)
        for source in sources.faces:
            # Bundled faces have no blank glyphs, so their character map is sufficient.
            filter_chars = Face.filter_mapped if sources.is_bundled else _filter_non_blank
            self._add_face(source, "source", filter_chars(source, chars))
        source_chars = "".join(sorted(set().union(*self.chars)))
        for path in dict.fromkeys(_find_font_files(font_paths)):
            try:
                face = Face(path)
                self._add_face(face, "train", _filter_non_blank(face, source_chars))
            except InputError as error:
                on_message(f"Skipped a font: {error}")
        if not self.get_faces_with_role("train"):
            raise InputError(
                f"--fonts {', '.join(map(str, font_paths))} has no readable font file, which "
                "--finished needs. Give TTF, OTF, TTC, WOFF or WOFF2 files."
            )

    def get_faces_with_role(self, role: str) -> list[int]:
        return [index for index, face in enumerate(self.faces) if face.role == role]

    def _add_face(self, face: Face, role: str, chars: str) -> None:
        self.faces.append(CorpusFace(face.name, face.family, face.licence_name, role))
        self.paths.append(face.path)
        self.chars.append(chars)


def _filter_non_blank(face: Face, chars: str) -> str:
    return "".join(filter(face.has_glyph, face.filter_mapped(chars)))


def _find_font_files(paths: Sequence[Path]) -> Iterator[Path]:
    """Yield resolved paths. Hidden files, such as archive metadata, are skipped."""
    for path in paths:
        if not path.exists():
            raise InputError(f"--fonts {path} does not exist. Give a font or a directory of fonts.")
        if not path.is_dir():
            yield path.resolve()
        for child in sorted(path.rglob("*")):
            is_hidden = any(part.startswith(".") for part in child.relative_to(path).parts)
            if child.suffix.lower() in FONT_SUFFIXES and not is_hidden:
                yield child.resolve()
