"""Decorators that compile numerical loops with numba.

Compiled functions allocate nothing: a Python wrapper passes in every output and work array. That
lets numba omit its runtime (`_nrt`) and reference counting, which account for much of the compile
time. Array indices are not bounds-checked, and division by zero follows NumPy instead of raising.

numba invalidates a cached entry point only when that function's own file changes. After editing a
helper that other modules call, delete the callers' `__pycache__` directories.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

_HELPER_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}


def jit_entry(function: Function) -> Function:
    """Compile an entry point: a function that Python calls. It releases the GIL."""
    return enable_disk_cache(njit(nogil=True, **_OPTIONS)(function))


def enable_disk_cache(dispatcher: Any) -> Any:
    """Cache the machine code of a numba `dispatcher` on disk, and return the dispatcher.

    If the package and home directories are both read-only, every process compiles it again.
    """
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


def jit_helper(function: Function) -> Function:
    """Compile a function that only compiled code may call. It is cached as part of its callers."""
    return cast(Function, njit(**_HELPER_OPTIONS)(function))
