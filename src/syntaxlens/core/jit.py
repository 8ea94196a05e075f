"""The settings shared by all compiled functions."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(*, parallel: bool = False) -> Callable[[Any], Any]:
    """Compile once and cache on disk; where nothing is writable, compile on each run."""

    def compile_(function: Any) -> Any:
        options = {"nogil": True, "parallel": parallel, "error_model": "numpy"}
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:
            return numba.njit(**options)(function)

    return compile_
