"""The cores and memory that this process may use: a container's, where they are fewer."""

import math
from collections.abc import Iterator
from pathlib import Path

import psutil

_CGROUPS, _MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# For each version of cgroups: the limit, the use, and the parts of that which are file cache.
# The kernel gives back even the active cache before it ends a process.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)


def cores(most: int) -> int:
    """Returns `most`, or the container's CPU quota in whole cores if that is less."""
    for folder in _groups("cpu"):
        quota = _words(folder / "cpu.max")
        quota = quota or _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        if quota and quota[0].isdigit():
            most = min(most, math.ceil(int(quota[0]) / int(quota[1])))
    return most


def available_memory() -> int:
    """Returns the memory that this process may still take.

    Returns:
        Bytes: what the machine has available, or what a container's limit leaves if that is less.
        File cache counts as available.

    Examples:
        >>> from spanwise.methods import available_memory
        >>> available_memory() > 0
        True
    """
    available = psutil.virtual_memory().available
    for folder in _groups("memory"):
        for limit_file, use_file, caches in _MEMORY_FILES:
            limit = "".join(_words(folder / limit_file))
            if limit.isdigit():
                words = _words(folder / "memory.stat")
                counts = dict(zip(words[::2], words[1::2], strict=True))
                spare = sum(int(counts.get(name, 0)) for name in caches)
                use = sum(map(int, _words(folder / use_file))) - spare
                available = min(available, max(0, int(limit) - use))
    return available


def _groups(controller: str) -> Iterator[Path]:
    """This process's group and those above it. In a container, the top one may be its own."""
    for line in _words(_MEMBERSHIPS):
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            # Version 1 has a folder for each controller, and version 2 names none.
            root = _CGROUPS / controller if controllers else _CGROUPS
            yield from (root / at for at in (own, *own.parents))


def _words(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except OSError:
        return []
