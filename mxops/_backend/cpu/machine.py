"""How many cores and how much memory this process may use, in a container too."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """List the cgroups, of either version, whose limits bind this process."""
    if not MEMBERSHIP.exists():
        return
    for line in MEMBERSHIP.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            for ancestor in (group, *group.parents):
                yield CGROUPS / controllers / ancestor


def _limit(folder: Path, *names: str) -> list[int]:
    """Read the numbers in some files; none if a file is absent or says there is no limit."""
    try:
        words = [word for name in names for word in (folder / name).read_text().split()]
    except OSError:
        return []
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    for folder in _cgroup_folders("cpu"):
        quota = _limit(folder, "cpu.max") or _limit(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if quota:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def usable_memory() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for folder in _cgroup_folders("memory"):
        limits += _limit(folder, "memory.max") or _limit(folder, "memory.limit_in_bytes")
    return min(limits)
