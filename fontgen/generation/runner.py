"""A model on its device, and the thread pool that generates glyph batches with it."""

import copy
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from fontgen.distributed import get_thread_count, limit_torch_threads
from fontgen.generation.glyph_generator import GlyphGenerator
from fontgen.glyph import Glyph
from fontgen.model.device import select_device
from fontgen.model.store import Weights
from fontgen.progress import ProgressCallback, ignore_progress
from fontgen.refinement.stage import OutlineStage
from fontgen.sources.face import Face
from fontgen.style.fit import AlignedReferences

CPU_BATCH_SIZE = 24
"""Smaller batches make the threads contend for the GIL; larger ones overflow the CPU cache."""
GPU_BATCH_SIZE = 128


class ModelRunner:
    """A loaded model, reusable for any number of fonts. Without `weights`, no network runs."""

    def __init__(
        self,
        weights: Weights | None,
        device: str = "auto",
        on_tuning_progress: ProgressCallback = ignore_progress,
    ) -> None:
        self._on_tuning_progress = on_tuning_progress
        limit_torch_threads()
        self.weights, self.device = weights, select_device(device if weights else "cpu")
        self.licences = tuple(weights.provenance.licences) if weights else ()
        self.sha256 = weights.sha256 if weights else ""
        self.model = weights.model.requires_grad_(False).to(self.device) if weights else None
        if self.model is not None:
            self.model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def create_glyph_generator(
        self,
        face: Face,
        references: AlignedReferences,
        strength: float = 1.0,
        outline_stage: OutlineStage | None = None,
    ) -> GlyphGenerator:
        return GlyphGenerator(
            self.model, face, references, strength, outline_stage, self._on_tuning_progress
        )

    def generate_batches(
        self, chars_by_generator: Mapping[GlyphGenerator, str]
    ) -> Iterator[list[Glyph]]:
        """Yield glyph batches in order. One thread handles a batch from rendering to tracing.

        torch and the JIT-compiled functions release the GIL, so threads use every core. Unlike
        processes, they share one copy of the model and cannot outlive the program.
        """
        batch_size = get_batch_size(self.device)
        batches = [
            (generator, chars[start : start + batch_size])
            for generator, chars in chars_by_generator.items()
            for start in range(0, len(chars), batch_size)
        ]
        # MPS is not thread-safe.
        worker_count = 1 if self.device.type == "mps" else get_thread_count()
        with _disable_intra_op_parallelism(), ThreadPoolExecutor(worker_count) as pool:
            for glyphs in pool.map(lambda batch: GlyphGenerator.generate_batch(*batch), batches):
                # These small arrays would fragment the worker's heap between its large tensors,
                # and memory use would grow by far more than their size.
                yield copy.deepcopy(glyphs)


def get_batch_size(device: torch.device) -> int:
    return CPU_BATCH_SIZE if device.type == "cpu" else GPU_BATCH_SIZE


@contextmanager
def _disable_intra_op_parallelism() -> Iterator[None]:
    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(previous_thread_count)
