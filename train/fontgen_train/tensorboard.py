"""Writing TensorBoard event files.

Writes are synchronous: on a full disk `SummaryWriter`'s background thread dies, and the run hangs.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event

from fontgen.errors import FontgenError


class TensorBoardWriter:
    """Writes one event file in `log_directory`, for the steps from `first_step` on."""

    def __init__(self, log_directory: Path, first_step: int) -> None:
        self._log_directory = log_directory
        with self._wrap_write_errors():
            log_directory.mkdir(exist_ok=True)
            self._file = EventsWriter(str(log_directory.absolute() / "events"), f".{first_step}")
        # This event makes TensorBoard discard what a killed run logged after its last checkpoint.
        self._write_event(first_step, session_log={"status": "START"})

    def write_scalars(self, step: int, scalars: Mapping[str, float]) -> None:
        values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
        self._write_event(step, summary={"value": values})

    def close(self) -> None:
        with suppress(OSError):  # Every write was flushed, or has already raised.
            self._file.close()

    def _write_event(self, step: int, **event_fields: Any) -> None:
        with self._wrap_write_errors():
            self._file.write_event(Event(wall_time=time.time(), step=step, **event_fields))
            self._file.flush()

    @contextmanager
    def _wrap_write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FontgenError(
                f"Cannot write in {self._log_directory}: {error.strerror}. "
                "Free some disk space, and run the command again."
            ) from error
