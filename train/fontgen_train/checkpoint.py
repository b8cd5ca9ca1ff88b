"""The run directory's lock and checkpoints.

A checkpoint is a weights directory that also holds the training state, in STATE_FILE.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from fontgen.errors import FontgenError, InputError
from fontgen.files import atomic_write, remove_stale_temp_directories, temporary_directory
from fontgen.model.store import Provenance, list_checkpoints, save_weights
from fontgen_train.schedule import Progress
from fontgen_train.trainer import Trainer

FORMAT_VERSION = 1
STATE_FILE = "state.safetensors"


@contextmanager
def lock_run_directory(run_directory: Path) -> Iterator[None]:
    """Lock `run_directory` exclusively, and remove the temporary files of a killed run."""
    try:
        run_directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(run_directory / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another run has locked --out {run_directory}. Stop that run, or change --out."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot use --out {run_directory}: {error.strerror}. Change --out."
        ) from error
    with lock:
        for directory in (run_directory, *run_directory.glob("*/")):
            remove_stale_temp_directories(directory)
        yield


def save_checkpoint(
    run_directory: Path,
    trainer: Trainer,
    progress: Progress,
    provenance: Provenance,
    keep_last: int,
) -> None:
    """Write a checkpoint atomically, and delete all but the newest `keep_last` (0 keeps all)."""
    state = trainer.get_state()
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise FontgenError(
            f"Training diverged by step {progress.step}, which was not saved. "
            f"Start a new run with --from {run_directory} and a lower objective.learning_rate."
        )
    metadata = {"fontgen": json.dumps({"format": FORMAT_VERSION, "progress": asdict(progress)})}
    with atomic_write(run_directory / "checkpoints" / f"step-{progress.step}") as temp_path:
        save_weights(trainer.ema_model, provenance, temp_path)
        (temp_path / STATE_FILE).write_bytes(safetensors.torch.save(state, metadata))
    for expired in list_checkpoints(run_directory)[:-keep_last]:
        # Renamed before deletion, so that a kill never leaves a partial checkpoint under its name.
        with temporary_directory(expired, expired.parent) as temp_directory:
            expired.rename(temp_directory / expired.name)


def restore_checkpoint(checkpoint_directory: Path, trainer: Trainer) -> Progress:
    """Load the training state into `trainer`, and return the progress that was saved with it."""
    state_path = checkpoint_directory / STATE_FILE
    try:
        with safe_open(state_path, "pt") as file:
            header = json.loads(file.metadata()["fontgen"])
        if header["format"] > FORMAT_VERSION:
            raise InputError(
                f"The checkpoint {checkpoint_directory} has a newer format ({header['format']}) "
                f"than this release reads ({FORMAT_VERSION}). Upgrade fontgen."
            )
        trainer.load_state(safetensors.torch.load(state_path.read_bytes()))
        return Progress(**header["progress"])
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"The training state in {checkpoint_directory} is missing or corrupt. Delete that "
            "directory to resume from the previous checkpoint, or start a new run --from it."
        ) from error
