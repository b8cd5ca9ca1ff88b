"""Analysis of the references: character recognition, source ranking and source fitting."""

from collections.abc import Sequence

import numpy as np
import torch
from fontTools.misc.transform import Transform
from torch import Tensor

from fontgen.cell import FIELD_TO_FONT, SDF, SDF_RESOLUTION, fit_to_canvas
from fontgen.charsets import get_script
from fontgen.em import EM
from fontgen.errors import InputError
from fontgen.raster.sdf import convert_coverage_to_sdf
from fontgen.references.load import Reference
from fontgen.sources.face import Face
from fontgen.sources.font_set import SourceFontSet
from fontgen.style.fit import AlignedReferences, fit_and_align
from fontgen.style.recognition import load_bundled_index, rerank_candidates
from fontgen.style.source_ranking import MAX_RANKING_REFERENCES, rank_sources

_CENTERED_TO_FONT = FIELD_TO_FONT.translate(SDF_RESOLUTION / 2, SDF_RESOLUTION / 2)
"""From SDF pixels, with the origin at the canvas center and y down, to font units."""


class ReferenceAnalysis:
    """The references as SDFs, with the character of each (empty if none was recognized)."""

    def __init__(self, references: Sequence[Reference], sources: SourceFontSet) -> None:
        self._sources = sources
        sdfs = _stack_sdfs([convert_coverage_to_sdf(reference.ink) for reference in references])
        self.recognized_chars = self._recognize_chars(references, sdfs)
        for index, char in enumerate(self.recognized_chars):
            if get_script(char) == "latin":
                sdfs[index] = _center_sdf(sdfs[index])
        self._sdfs = sdfs

    def rank_faces(self) -> list[Face]:
        """Return the bundled faces by similarity to the references, or user faces as given."""
        faces = self._sources.faces
        if not self._sources.is_bundled:
            return list(faces)
        indices = self._select_reference_indices(faces[0])[:MAX_RANKING_REFERENCES]
        candidates = [
            face
            for face in faces
            if all(face.has_glyph(self.recognized_chars[index]) for index in indices)
        ]
        source_sdfs = [self._render_source_sdfs(face, indices) for face in candidates]
        ranked = [candidates[index] for index in rank_sources(self._sdfs[indices], source_sdfs)]
        return ranked + [face for face in faces if face not in ranked]

    def align_references(self, face: Face) -> AlignedReferences:
        """Fit `face` to the references.

        A fallback face with none of their characters uses the fit of the first source with any.
        """
        face = next(filter(self._select_reference_indices, (face, *self._sources.faces)))
        indices = self._select_reference_indices(face)
        return fit_and_align(
            self._sdfs[None, indices], self._render_source_sdfs(face, indices)[None]
        )

    def get_references(self, face: Face, max_count: int) -> tuple[str, Tensor]:
        """Return the characters and SDFs of up to `max_count` references, spread over all."""
        indices = self._select_reference_indices(face)
        indices = indices[:: max(1, len(indices) // max_count)][:max_count]
        return "".join(self.recognized_chars[index] for index in indices), self._sdfs[indices]

    def _recognize_chars(self, references: Sequence[Reference], sdfs: Tensor) -> list[str]:
        faces, recognition_index = self._sources.faces, load_bundled_index()
        # Bundled faces are compared on the characters of the first one, which has the smallest
        # repertoire among those that cover every script.
        comparable_faces = faces[:1] if self._sources.is_bundled else faces

        def has_source_glyph(char: str) -> bool:
            return any(face.has_glyph(char) for face in comparable_faces)

        def recognize_char(reference: Reference, sdf: Tensor, nearest: dict[str, float]) -> str:
            if reference.char and has_source_glyph(reference.char):
                return reference.char
            candidates = {
                char: similarity for char, similarity in nearest.items() if has_source_glyph(char)
            }
            if len(candidates) < 2:
                return "".join(candidates)
            candidate_sdfs = [
                _render_source_sdf(next(face for face in faces if face.has_glyph(char)), char)
                for char in candidates
            ]
            return rerank_candidates(sdf, candidates, _stack_sdfs(candidate_sdfs))

        # The first bundled face has every character of the index.
        allowed_chars = recognition_index.chars
        if not self._sources.is_bundled:
            allowed_chars = "".join(filter(has_source_glyph, allowed_chars))
        nearest_chars = recognition_index.find_nearest(sdfs, allowed_chars)
        recognized_chars = list(map(recognize_char, references, sdfs, nearest_chars))
        if not any(recognized_chars):
            raise InputError(
                f"The --source fonts ({', '.join(face.name for face in faces)}) have no hanzi, "
                "kana, hangul or Latin letters to compare the references with. Add a --source "
                "that has some, or name the references with --ref-text."
            )
        return recognized_chars

    def _select_reference_indices(self, face: Face) -> list[int]:
        """Return the indices of the references whose characters `face` has.

        Letters do not show how a full-width script fills the em, so they are selected only if
        there is no other reference.
        """
        chars = self.recognized_chars
        indices = [index for index, char in enumerate(chars) if char and face.has_glyph(char)]
        return [index for index in indices if get_script(chars[index]) != "latin"] or indices

    def _render_source_sdfs(self, face: Face, indices: Sequence[int]) -> Tensor:
        return render_source_sdfs(face, [self.recognized_chars[index] for index in indices])


def compute_font_transform(references: AlignedReferences) -> Transform:
    """Return the affine map from the source to the style, in font units."""
    (xx, yx, dx), (xy, yy, dy) = references.affine[0].tolist()
    style_to_source = Transform(xx, xy, yx, yy, dx, dy)
    return _CENTERED_TO_FONT.transform(style_to_source.inverse()).transform(
        _CENTERED_TO_FONT.inverse()
    )


def get_source_transform(face: Face, char: str) -> Transform:
    """Return the transform that puts a source glyph on the canvas as a reference would lie."""
    centering = Transform().translate((EM - face.get_advance(char)) / 2, 0)
    canvas_transform = fit_to_canvas(face.get_bounds(char, centering), get_script(char) == "latin")
    return canvas_transform.transform(centering)


def render_source_sdfs(face: Face, chars: Sequence[str]) -> Tensor:
    return _stack_sdfs([_render_source_sdf(face, char) for char in chars])


def _render_source_sdf(face: Face, char: str) -> SDF:
    return face.render_sdf(char, get_source_transform(face, char))


def _stack_sdfs(sdfs: Sequence[SDF]) -> Tensor:
    return torch.from_numpy(np.stack(sdfs))[:, None]


def _center_sdf(sdf: Tensor) -> Tensor:
    """Center a letter by its ink bounds, because an image does not show its baseline."""
    coordinates = (sdf[0] > -1).nonzero()
    if not len(coordinates):
        return sdf
    shifts = (SDF_RESOLUTION - 1 - coordinates.amin(0) - coordinates.amax(0)) // 2
    return sdf.roll(shifts.tolist(), (1, 2))
