"""How many cores and how much memory this process may use, in a container too."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
MEMINFO = Path("/proc/meminfo")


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


def _counters(file: Path) -> dict[str, int]:
    """Read a file with a name and a number on each line."""
    try:
        lines = map(str.split, file.read_text().splitlines())
    except OSError:
        return {}
    return {name.rstrip(":"): int(number) for name, number, *_ in lines}


def _memory_limit(folder: Path) -> list[int]:
    return _limit(folder, "memory.max") or _limit(folder, "memory.limit_in_bytes")


def _physical_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def usable_memory() -> int:
    limits = (limit for folder in _cgroup_folders("memory") for limit in _memory_limit(folder))
    return min([_physical_memory(), *limits])


def available_memory() -> int:
    """Estimate the bytes that can still be written to. Cached files count as free."""
    system, physical = _counters(MEMINFO), _physical_memory()
    amounts = [physical]
    if "MemAvailable" in system:
        amounts.append(1024 * (system["MemAvailable"] + system.get("SwapFree", 0)))
    for folder in _cgroup_folders("memory"):
        limit = _memory_limit(folder)
        if not limit or limit[0] >= physical:
            continue
        used = _limit(folder, "memory.current") or _limit(folder, "memory.usage_in_bytes")
        stat = _counters(folder / "memory.stat")
        files = ("active_file", "inactive_file")
        cached = sum(stat.get(f"total_{name}", stat.get(name, 0)) for name in files)
        amounts.append(limit[0] - sum(used) + cached)
    return max(min(amounts), 0)
