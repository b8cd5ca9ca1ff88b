"""Atomic writes, so that a partial file never appears under its final name, and path locks."""

import hashlib
import logging
import os
import secrets
import shutil
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fontgen.errors import FontgenError

logger = logging.getLogger(__name__)

_TEMP_PREFIX = ".fontgen-"
_QUIET_WAIT_SECONDS = 1
_held_locks: set[tuple[int, Path]] = set()
"""The thread ID and the lock file of each lock that this process holds."""


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path, then rename the file or new directory written there to `path`.

    If `path` is a symbolic link, its target is replaced. A replaced file keeps its permissions.
    """
    target = resolve_symlinks(path)
    with temporary_directory(path, target.parent) as temp_directory:
        temp_path = temp_directory / path.name
        yield temp_path
        # Without fsync, a power failure can leave the new name on data that never reached the disk.
        for file_path in filter(Path.is_file, [temp_path, *temp_path.glob("*")]):
            with file_path.open("rb+") as file:
                os.fsync(file.fileno())
        if target.is_file():
            with suppress(OSError):  # Some file systems have no permissions.
                shutil.copymode(target, temp_path)
        temp_path.replace(target)


@contextmanager
def lock_paths(*paths: Path) -> Iterator[None]:
    """Wait until no other process or thread has locked any of `paths`, and lock them. Reentrant.

    A path in a missing or read-only directory is not locked, since this process cannot replace it.
    """
    paths_by_lock = {_get_lock_path(path): path for path in paths}
    with ExitStack() as stack:
        # A fixed order prevents deadlocks.
        for lock_path, path in sorted(paths_by_lock.items()):
            is_held = (threading.get_ident(), lock_path) in _held_locks
            if not is_held and os.access(lock_path.parent, os.W_OK | os.X_OK):
                stack.enter_context(_hold_lock(lock_path, path))
        yield


def resolve_symlinks(path: Path) -> Path:
    """Unlike `Path.resolve`, this leaves a symlink loop to be reported when the path is opened."""
    return Path(os.path.realpath(path))


@contextmanager
def temporary_directory(target: Path, parent_directory: Path) -> Iterator[Path]:
    """Yield a hidden directory in `parent_directory`, and remove it on exit.

    An `OSError` is reported as a failure to write `target`. A sibling lock file marks the directory
    as in use; the operating system releases the lock if the process is killed.
    """
    lock_path = parent_directory / f"{_TEMP_PREFIX}{secrets.token_hex(6)}.lock"
    with wrap_write_errors(target):
        parent_directory.mkdir(parents=True, exist_ok=True)
        remove_stale_temp_directories(parent_directory)
        try:
            with FileLock(lock_path, timeout=10):
                lock_path.with_suffix("").mkdir()
                yield lock_path.with_suffix("")
        finally:
            _remove_temp_directory(lock_path)


@contextmanager
def wrap_write_errors(target: Path) -> Iterator[None]:
    """Convert an `OSError` to a one-line `FontgenError` about writing `target`."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise FontgenError(
            f"Cannot write {target}: {cause}. Free some space or choose another path."
        ) from error


def remove_stale_temp_directories(directory: Path) -> None:
    """Remove the temporary directories that killed processes have left in `directory`."""
    for lock_path in directory.glob(f"{_TEMP_PREFIX}*.lock"):
        with suppress(OSError), FileLock(lock_path, timeout=0):
            _remove_temp_directory(lock_path)


def _get_lock_path(path: Path) -> Path:
    """The lock is beside `path`, which may be replaced while locked, and is named like the lock of
    a temporary directory, so that `remove_stale_temp_directories` removes it after a kill.
    """
    target = resolve_symlinks(path)
    # Some file systems ignore case and normalization.
    name = unicodedata.normalize("NFC", target.name).casefold()
    digest = hashlib.sha256(ascii(name).encode()).hexdigest()[:16]
    return target.parent / f"{_TEMP_PREFIX}{digest}.lock"


@contextmanager
def _hold_lock(lock_path: Path, path: Path) -> Iterator[None]:
    lock, key = FileLock(lock_path), (threading.get_ident(), lock_path)
    with wrap_write_errors(path):
        try:
            lock.acquire(timeout=_QUIET_WAIT_SECONDS)
        except Timeout:
            logger.warning("Waiting for another run that is using %s.", path)
            lock.acquire()
    try:
        _held_locks.add(key)
        yield
    finally:
        _held_locks.discard(key)
        # Unlink before releasing: filelock rejects a lock on an unlinked file, and retries.
        with suppress(OSError):
            lock_path.unlink()
        lock.release()


def _remove_temp_directory(lock_path: Path) -> None:
    # The lock file is removed last, so that the next cleanup finds whatever a kill leaves here.
    shutil.rmtree(lock_path.with_suffix(""), ignore_errors=True)
    with suppress(OSError):
        lock_path.unlink()
