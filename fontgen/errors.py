"""User-facing exceptions. Each message is one line that names the cause and the remedy."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

# When memory runs out, torch, oneDNN and threading raise RuntimeError, and a shared library that
# cannot be mapped raises ImportError. Only the message identifies the cause.
_OUT_OF_MEMORY_PATTERN = re.compile(
    "out of memory|allocate memory|bad_alloc|create a primitive|start new thread|failed to map"
)


class FontgenError(Exception):
    """The run failed."""


class InputError(FontgenError):
    """An option or an input file is invalid."""


@contextmanager
def wrap_exceptions() -> Iterator[None]:
    """Re-raise any other exception as a `FontgenError`, with the original as its cause."""
    try:
        yield
    except FontgenError:
        raise
    except Exception as error:
        raise FontgenError(_describe_exception(error)) from error


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY_PATTERN.search(str(error)))


def _describe_exception(error: Exception) -> str:
    if is_out_of_memory(error):
        return "Out of memory. Free some memory, or reduce the size of the job."
    if isinstance(error, OSError) and error.strerror:
        cause = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
        return f"{cause}. Check the paths, their permissions and the free disk space."
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return (
        f"Unexpected {type(error).__name__}: {cause}. "
        "Please report it, with the traceback that PYTHONDEVMODE=1 shows."
    )


def format_char(char: str) -> str:
    """Format a character for a message: `한 U+D55C`, or the code point alone if unprintable."""
    code_point = f"U+{ord(char):04X}"
    return f"{char} {code_point}" if char.isprintable() else code_point


def format_chars(chars: Sequence[str], max_count: int = 20) -> str:
    """Format the first `max_count` characters, followed by the number of the remaining ones."""
    text = ", ".join(format_char(char) for char in chars[:max_count])
    return text if len(chars) <= max_count else f"{text} and {len(chars) - max_count:,} more"
