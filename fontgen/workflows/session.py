"""State that the jobs of one process share: the loaded models and the progress callback."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fontgen.job import Job
from fontgen.progress import ProgressCallback, ignore_progress
from fontgen.settings import NO_WEIGHTS

if TYPE_CHECKING:
    from fontgen.generation.runner import ModelRunner
    from fontgen.glyph import Glyph
    from fontgen.outlines.outline import Outline
    from fontgen.references.load import Reference
    from fontgen.reporting.result import Result
    from fontgen.sources.font_set import SourceFontSet
    from fontgen.timing import StageTimer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Session:
    """Its methods import torch on first use: that takes seconds, so input is validated first."""

    on_progress: ProgressCallback = ignore_progress
    on_tuning_progress: ProgressCallback = ignore_progress
    _runners: dict[tuple[str | None, str], "ModelRunner"] = field(default_factory=dict)

    def get_runner(self, job: Job) -> "ModelRunner":
        """Return the runner for `job.weights` on `job.device`, loading each combination once."""
        from fontgen.generation.runner import ModelRunner
        from fontgen.model.store import load_weights

        key = job.weights, job.device
        if key not in self._runners:
            weights = None if job.weights == NO_WEIGHTS else load_weights(job.weights)
            runner = self._runners[key] = ModelRunner(weights, job.device, self.on_tuning_progress)
            logger.info("Loaded weights %s on device %s.", job.weights or "bundled", runner.device)
        return self._runners[key]

    def run_pipeline(
        self,
        job: Job,
        references: "Sequence[Reference]",
        source_fonts: "SourceFontSet",
        chars: str,
        timer: "StageTimer",
        *,
        traced_glyphs: "Sequence[Glyph]" = (),
        existing_chars: str = "",
        key_outlines: "Mapping[str, Outline] | None" = None,
    ) -> "Result":
        """Load the job's model, and call `fontgen.generation.pipeline.generate_glyphs` with it."""
        from fontgen.generation.pipeline import generate_glyphs

        runner = self.get_runner(job)
        timer.record_stage("load model")
        return generate_glyphs(
            job,
            references,
            source_fonts,
            chars,
            runner=runner,
            timer=timer,
            on_progress=self.on_progress,
            traced_glyphs=traced_glyphs,
            existing_chars=existing_chars,
            key_outlines=key_outlines,
        )
