"""Measuring and logging the duration of each stage of a run."""

import logging
import time

logger = logging.getLogger(__name__)


class StageTimer:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        """Wall-clock time by stage name, as in the report's `seconds`."""
        self._stage_start = time.perf_counter()

    def record_stage(self, stage: str) -> None:
        """Add the time since the previous call, or since construction, to `stage`."""
        now = time.perf_counter()
        duration, self._stage_start = now - self._stage_start, now
        self.seconds[stage] = self.seconds.get(stage, 0) + duration
        logger.info("Stage '%s' took %.3f s.", stage, duration)
