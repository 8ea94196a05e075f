"""How much memory there is to use."""

import os
from collections.abc import Callable
from pathlib import Path

from syntaxlens.core.errors import SyntaxLensError


def available_memory() -> int:
    """Bytes that this process may hope to use, allowing for containers and batch systems."""
    import psutil

    bounds = [psutil.virtual_memory().available]
    if os.name == "posix":
        import resource

        bounds.append(
            resource.getrlimit(resource.RLIMIT_AS)[0] - psutil.Process().memory_info().vms
        )
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        path = Path("/sys/fs/cgroup") / name
        if path.is_file() and (text := path.read_text().strip()).isdigit():
            bounds.append(int(text))
    return min(bound for bound in bounds if bound > 0)


def require_memory(words: int, bytes_for: Callable[[int], int]) -> None:
    """Refuse a vocabulary whose weights would not fit, and name the largest that would."""
    room = 0.8 * available_memory()
    if bytes_for(words) > room:
        fits = words
        while fits and bytes_for(fits) > room:
            fits = int(fits * 0.98)
        raise SyntaxLensError(
            f"A vocabulary of {words:,} words needs {bytes_for(words) / 1e9:,.1f} GB, and "
            f"{room / 1e9:,.1f} GB can be spared. --vocabulary {fits} would fit."
        )
