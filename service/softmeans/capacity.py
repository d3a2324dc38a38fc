"""The cores and memory that this process may use, which in a container are not the machine's."""

import math
import os
from pathlib import Path

import psutil

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def usable_cores(root: Path = _CGROUP_ROOT, membership: Path = _OWN_CGROUPS) -> int:
    """Rounded down: threads beyond the quota get the whole process throttled."""
    cores = len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1
    shares = [float(cores)]
    for group in _groups(root, membership, "cpu"):
        quota = _numbers(group / "cpu.max") or [
            *_numbers(group / "cpu.cfs_quota_us"),
            *_numbers(group / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2:  # Without a quota there is only the period.
            shares.append(quota[0] / quota[1])
    return max(1, math.floor(min(shares)))


def usable_memory(root: Path = _CGROUP_ROOT, membership: Path = _OWN_CGROUPS) -> int:
    sizes = [int(psutil.virtual_memory().total)]
    for group in _groups(root, membership, "memory"):
        sizes += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    if psutil.LINUX:
        limits = (
            psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)
        )
        sizes += [limit for limit in limits if limit != psutil.RLIM_INFINITY]
    return min(sizes)


def _groups(root: Path, membership: Path, controller: str) -> list[Path]:
    """Our control group and those above it, in version 1 or 2: any of them may set the limit."""
    folders = []
    for line in _text(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            path = Path(group.lstrip("/"))
            folders += [root / controllers / level for level in (path, *path.parents)]
    return folders


def _numbers(path: Path) -> list[int]:
    """Leaves out `max` and `-1`, which both mean no limit."""
    return [int(word) for word in _text(path).split() if word.isdigit()]


def _text(path: Path) -> str:
    return path.read_text() if path.exists() else ""
