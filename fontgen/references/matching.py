"""Comparison of drawings with characters, through the recognition index and the source faces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fontgen.cell import SDF, Bounds
from fontgen.images.decoding import GrayImage
from fontgen.images.placement import ORIENTATION_COUNT, orient_image
from fontgen.raster.sdf import convert_coverage_to_sdf
from fontgen.sources.face import Face

Similarities = NDArray[np.float32]
"""Cosine similarities: about 0.85 for a printed glyph and its character, 0.45 for one in running
script, and 0 for an unrelated character."""

_RESOLUTION = 192


@dataclass(frozen=True)
class Comparison:
    """The first axis of each array is the orientation, and the second is the drawing."""

    similarities: Similarities
    """To each of the given characters, and 0 to one that cannot be verified."""
    best_chars: NDArray[np.str_]
    """The most similar character of the index."""
    best_similarities: Similarities


class CharMatcher:
    """Loads torch, the index and the faces on first use, so that invalid input fails quickly."""

    def __init__(self, load_faces: Callable[[], Sequence[Face]]) -> None:
        self._load_faces = load_faces
        self._templates: dict[str, NDArray[np.float32] | None] = {}

    def get_bounds(self, char: str) -> Bounds | None:
        """Return the ink bounds of `char` in the first face that has it."""
        face = self._find_face(char)
        return face.get_bounds(char) if face else None

    def can_verify(self, char: str) -> bool:
        return self._get_template(char) is not None

    def compare(
        self, coverages: Sequence[GrayImage], chars: Sequence[str], orientation_count: int = 1
    ) -> Comparison:
        """Compare tightly cropped `coverages`, in their first `orientation_count` orientations."""
        sdfs = [_convert_crop_to_sdf(coverage) for coverage in coverages]
        embeddings = np.stack(
            [
                _compute_embeddings([orient_image(sdf, orientation) for sdf in sdfs])
                for orientation in range(min(orientation_count, ORIENTATION_COUNT))
            ]
        )
        index_chars, index_templates = self._index
        templates = np.zeros((len(chars), embeddings.shape[-1]), np.float32)
        for index, char in enumerate(chars):
            if (template := self._get_template(char)) is not None:
                templates[index] = template
        index_similarities = [values @ index_templates.T for values in embeddings]
        return Comparison(
            embeddings @ templates.T,
            np.array([[index_chars[i] for i in rows.argmax(1)] for rows in index_similarities]),
            np.array([rows.max(1) for rows in index_similarities]),
        )

    @cached_property
    def _faces(self) -> Sequence[Face]:
        return self._load_faces()

    @cached_property
    def _index(self) -> tuple[str, NDArray[np.float32]]:
        from fontgen.style.recognition import load_bundled_index

        index = load_bundled_index()
        templates = index.templates.numpy().astype(np.float32)
        return index.chars, templates / np.linalg.norm(templates, axis=1, keepdims=True)

    def _find_face(self, char: str) -> Face | None:
        return next((face for face in self._faces if face.has_glyph(char)), None)

    def _get_template(self, char: str) -> NDArray[np.float32] | None:
        """Punctuation and symbols have none, because size and position distinguish them."""
        if char not in self._templates:
            index_chars, index_templates = self._index
            if char and char in index_chars:
                self._templates[char] = index_templates[index_chars.index(char)]
            elif char.isalnum() and (face := self._find_face(char)):
                self._templates[char] = _compute_embeddings([face.render_sdf(char)])[0]
            else:
                self._templates[char] = None
        return self._templates[char]


def _convert_crop_to_sdf(coverage: GrayImage) -> SDF:
    scale = 0.88 * _RESOLUTION / max(coverage.shape)
    height, width = (max(1, round(length * scale)) for length in coverage.shape)
    resized = np.asarray(
        Image.fromarray(coverage).resize((width, height), Image.Resampling.HAMMING)
    )
    square = np.zeros((_RESOLUTION, _RESOLUTION), np.float32)
    top, left = (_RESOLUTION - height) // 2, (_RESOLUTION - width) // 2
    # Downscaling leaves a hairline with less than half coverage.
    square[top : top + height, left : left + width] = resized / max(resized.max(), 1e-3)
    return convert_coverage_to_sdf(square)


def _compute_embeddings(sdfs: Sequence[SDF]) -> NDArray[np.float32]:
    import torch

    from fontgen.style.recognition import load_bundled_index

    return (
        load_bundled_index().compute_embeddings(torch.from_numpy(np.stack(sdfs))[:, None]).numpy()
    )
