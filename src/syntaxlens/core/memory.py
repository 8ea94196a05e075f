"""How much memory there is to use."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from syntaxlens.core.errors import SyntaxLensError

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available_memory() -> int:
    """Bytes that this process may hope to use, allowing for containers and batch systems."""
    import psutil

    bounds = [psutil.virtual_memory().available]
    if os.name == "posix":
        import resource

        allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
        bounds.append(allowed - psutil.Process().memory_info().vms)
    bounds += control_group_limits()
    return min(bound for bound in bounds if bound > 0)


def memory_for_a_model() -> int:
    """What this process holds counts too, since a model makes way for the next."""
    import psutil

    held = psutil.Process().memory_info().rss
    return min(available_memory() + held, psutil.virtual_memory().total, *control_group_limits())


def control_group_limits(membership: Path = _MEMBERSHIP, root: Path = _GROUPS) -> Iterator[int]:
    """Of this process's group and each above it: SLURM limits a job, and runs tasks below it."""
    lines = membership.read_text().splitlines() if membership.is_file() else []
    for _, controllers, group in (line.split(":", 2) for line in [*lines, "::/", ":memory:/"]):
        if not controllers or "memory" in controllers.split(","):
            mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            path = Path(group.lstrip("/"))
            for level in (path, *path.parents):
                with suppress(OSError, ValueError):  # absent, or "max"
                    yield int((root / mount / level / name).read_text())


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
