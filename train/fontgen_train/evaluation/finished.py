"""Evaluation of finished fonts: run `make` on reference images, and rasterize the TTF it writes."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fontTools.misc.transform import Identity, Offset, Transform
from PIL import Image
from torch import Tensor, nn

from fontgen.cell import SDF, SDF_MAX_DISTANCE, SDF_RESOLUTION, fit_to_canvas
from fontgen.charsets import get_script
from fontgen.em import EM, EM_CENTER, EM_TOP
from fontgen.generation.runner import ModelRunner
from fontgen.job import Job
from fontgen.model.interface import Model
from fontgen.model.store import Provenance, Weights
from fontgen.options import MakeOptions
from fontgen.progress import ProgressCallback
from fontgen.sources.face import Face
from fontgen.style.fit import AlignedReferences
from fontgen.workflows.make import run_make
from fontgen.workflows.session import Session
from fontgen_train.corpus.discovery import MessageCallback
from fontgen_train.evaluation.dino import DinoEncoder
from fontgen_train.evaluation.font_index import FontFileIndex
from fontgen_train.evaluation.fonts import list_eval_chars
from fontgen_train.evaluation.results import BASELINE, Evaluation
from fontgen_train.evaluation.scoring import (
    MAX_SAMPLE_REFERENCES,
    CaseOutput,
    PerceptualMetrics,
    score_outputs,
)
from fontgen_train.evaluation.splits import EvalCase, EvalSettings, select_cases

REFERENCE_RESOLUTION = 256
CENTERING_SAMPLE_SIZE = 200
"""Approximate number of glyphs from which the center of a face's em box is estimated."""


class _IdentityModel(Model):
    """The baseline, which returns the fitted source glyphs unchanged."""

    name = BASELINE

    def __init__(self) -> None:
        super().__init__()
        self.device_marker = nn.Parameter(torch.empty(0))  # For `get_model_device`.

    def encode_style(self, references: AlignedReferences, /) -> None:
        return None

    def generate(self, style: Any, guide: Tensor) -> Tensor:
        return guide


class _PreloadedSession(Session):
    """A session that runs every job with weights that are already in memory."""

    def __init__(self, weights: Weights, device: torch.device) -> None:
        super().__init__()
        self._preloaded_runner = ModelRunner(weights, device.type)

    def get_runner(self, job: Job) -> ModelRunner:
        return self._preloaded_runner


def compare_finished_fonts(
    weights_by_name: Mapping[str, Weights],
    font_paths: Sequence[Path],
    source_paths: Sequence[Path],
    settings: EvalSettings,
    device: torch.device,
    *,
    perceptual_metrics: PerceptualMetrics | None = None,
    dino_encoder: DinoEncoder | None = None,
    on_message: MessageCallback = lambda message: None,
    on_progress: ProgressCallback = lambda scored_count, glyph_count: None,
) -> Evaluation:
    """Score the fonts that `make` builds with each set of weights, and with no network."""
    index = FontFileIndex(font_paths, source_paths, list_eval_chars(settings), on_message)
    provenances = [weights.provenance for weights in weights_by_name.values()]
    cases = select_cases(index, settings, provenances)
    baseline_weights = Weights(_IdentityModel(), Provenance(), Path(), "")
    sessions = {
        name: _PreloadedSession(weights, device)
        for name, weights in {BASELINE: baseline_weights, **weights_by_name}.items()
    }
    outputs = (_run_case(case, index, source_paths, sessions) for case in cases)
    glyph_count = sum(len(case.chars) for case in cases)
    return score_outputs(
        outputs, settings, glyph_count, on_progress, perceptual_metrics, dino_encoder
    )


def _run_case(
    case: EvalCase,
    index: FontFileIndex,
    source_paths: Sequence[Path],
    sessions: Mapping[str, Session],
) -> CaseOutput:
    face = Face(index.paths[case.face_index])
    script = get_script(case.references[0])
    script_chars = [char for char in index.chars[case.face_index] if get_script(char) == script]
    offset = _estimate_em_offset(face, script_chars)
    predictions, throughputs = {}, {}
    with tempfile.TemporaryDirectory(prefix="fontgen-") as directory:
        image_paths = _write_reference_images(face, case.references, offset, Path(directory))
        font_path = Path(directory, "finished.ttf")
        options = {
            "refs": image_paths,
            "chars": case.chars,
            "source": source_paths,
            "out": font_path,
        }
        job = Job.from_options(MakeOptions, options)
        for name, session in sessions.items():
            result = run_make(job, session)
            predictions[name] = _render_sdfs(Face(font_path), case.chars)
            throughputs[name] = [len(case.chars) / result.seconds["generate"]]
    # Source selection does not depend on the model. A source without scripts supplied only spaces.
    source_name = ", ".join(source.name for source in result.sources if source.scripts)
    references = _render_sdfs(face, case.references[:MAX_SAMPLE_REFERENCES], offset)
    target = _render_sdfs(face, case.chars, offset)
    return CaseOutput(case, face.name, source_name, references, target, predictions, throughputs)


def _estimate_em_offset(face: Face, chars: Sequence[str]) -> Transform:
    """Return the translation that centers the face's median glyph. Fonts disagree on the em box."""
    sample = chars[:: max(1, len(chars) // CENTERING_SAMPLE_SIZE)]
    bounds = np.array([face.get_bounds(char, _center_advance(face, char)) for char in sample])
    return Offset(*(EM_CENTER - np.median(bounds[:, :2] + bounds[:, 2:], axis=0) / 2))


def _center_advance(face: Face, char: str) -> Transform:
    """Return the translation that centers the advance in the em. Hangul are often narrower."""
    return Offset((EM - face.get_advance(char)) / 2, 0)


def _write_reference_images(
    face: Face, chars: str, offset: Transform, directory: Path
) -> tuple[Path, ...]:
    """Write a black-on-white PNG of each em box. File names do not identify the characters."""
    scale = REFERENCE_RESOLUTION / EM
    em_to_pixels = Transform(scale, 0, 0, -scale, 0, EM_TOP * scale).transform(offset)
    paths = tuple(directory / f"reference-{index}.png" for index in range(len(chars)))
    for char, path in zip(chars, paths, strict=True):
        to_pixels = em_to_pixels.transform(_center_advance(face, char))
        Image.fromarray(255 - face.rasterize(char, to_pixels, REFERENCE_RESOLUTION)).save(path)
    return paths


def _render_sdfs(face: Face, chars: str, offset: Transform = Identity) -> Tensor:
    return torch.from_numpy(np.stack([_render_sdf(face, char, offset) for char in chars]))[:, None]


def _render_sdf(face: Face, char: str, offset: Transform) -> SDF:
    if not face.has_glyph(char):  # `make` omitted it, so it scores as blank rather than as .notdef.
        return np.full((SDF_RESOLUTION, SDF_RESOLUTION), -SDF_MAX_DISTANCE, np.float32)
    if get_script(char) == "latin":  # CJK references do not show the baseline of letters.
        return face.render_sdf(char, fit_to_canvas(face.get_bounds(char), centered=True))
    return face.render_sdf(char, offset.transform(_center_advance(face, char)))
