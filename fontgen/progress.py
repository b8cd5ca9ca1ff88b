"""The interface through which long stages report their progress."""

from collections.abc import Callable

ProgressCallback = Callable[[int, int], None]
"""Receives the number of completed items, starting at 0, and the total number of items."""


def ignore_progress(completed_count: int, total_count: int) -> None:
    """The default `ProgressCallback`."""
