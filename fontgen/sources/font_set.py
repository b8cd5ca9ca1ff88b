"""The source faces of a run, and the assignment of characters to them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fontgen.charsets import get_script
from fontgen.errors import InputError, format_chars
from fontgen.sources.bundled import load_bundled_faces, resolve_source_path
from fontgen.sources.face import Face


@dataclass(frozen=True)
class SourceFontSet:
    faces: Sequence[Face]
    is_bundled: bool
    """Bundled faces are alternatives, ranked by style. The user's faces are a fallback chain."""

    @classmethod
    def open(cls, paths: Sequence[Path]) -> Self:
        """Load the faces at `paths`, or the bundled faces if `paths` is empty."""
        return cls(
            [Face(resolve_source_path(path)) for path in paths] or load_bundled_faces(),
            is_bundled=not paths,
        )

    def require_chars(self, chars: str) -> None:
        """Raise `InputError` unless each of `chars`, except whitespace, is in at least one face."""
        missing_chars = [char for char in chars if not (char.isspace() or self._find_face(char))]
        if missing_chars:
            prefix = "The bundled sources lack" if self.is_bundled else "No source has"
            raise InputError(
                f"{prefix} {len(missing_chars):,} of the characters: "
                f"{format_chars(missing_chars, 100)}. "
                "Add a --source font that has them, or omit them."
            )

    def assign_chars(self, chars: str, ranked_faces: Sequence[Face]) -> dict[Face, str]:
        """Return the characters of each face. A character goes to the first face that has it.

        A script is not split among bundled faces if one of them covers all of its `chars`.
        """
        chars_by_script, chars_by_face = defaultdict(list), defaultdict(list)
        for char in chars:
            chars_by_script[get_script(char)].append(char)
        for script_chars in chars_by_script.values():
            faces = list(ranked_faces)
            if self.is_bundled:
                # Bundled faces map no character to an empty glyph, so a cmap lookup suffices.
                complete_faces = (
                    face
                    for face in ranked_faces
                    if len(face.filter_mapped(script_chars)) == len(script_chars)
                )
                faces.insert(0, next(complete_faces, faces[0]))
            for char in script_chars:
                chars_by_face[self._find_face(char, faces) or faces[0]].append(char)
        return {face: "".join(face_chars) for face, face_chars in chars_by_face.items()}

    def _find_face(self, char: str, faces: Sequence[Face] = ()) -> Face | None:
        """Return the first of `faces` (by default, `self.faces`) that has `char`."""
        has_char = Face.filter_mapped if self.is_bundled else Face.has_glyph
        return next((face for face in faces or self.faces if has_char(face, char)), None)
