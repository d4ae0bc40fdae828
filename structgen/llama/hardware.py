"""The cores and the memory that this process may use."""

from __future__ import annotations

import ctypes
import math
import os
import platform
import re
import sys
from pathlib import Path

from structgen.llama.params import MAX_THREADS

_CPUS = Path("/sys/devices/system/cpu")
_CGROUP = Path("/sys/fs/cgroup")
_MEMINFO = Path("/proc/meminfo")


def usable_cores() -> int:
    """Physical cores within the affinity mask and the container's quota. More threads only contend."""
    if sys.platform == "linux":
        topologies = {
            cpu: _CPUS / f"cpu{cpu}/topology/thread_siblings_list" for cpu in os.sched_getaffinity(0)
        }
        cores = len({_read(path) or cpu for cpu, path in topologies.items()})
    elif sys.platform == "darwin":
        cores = _sysctl("hw.perflevel0.physicalcpu") or _sysctl("hw.physicalcpu")
    else:
        threads_per_core = 2 if platform.machine().lower() in ("amd64", "x86_64") else 1
        cores = (os.cpu_count() or 1) // threads_per_core
    return max(1, int(min(cores, _cpu_quota(), MAX_THREADS)))


def usable_memory() -> float:
    """Bytes past which Linux would kill the process rather than refuse it. Unbounded elsewhere."""
    free = re.findall(r"^(?:MemAvailable|SwapFree): +(\d+) kB", _read(_MEMINFO), re.MULTILINE)
    limit = _read(_CGROUP / "memory.max") or _read(_CGROUP / "memory/memory.limit_in_bytes")
    return min(1024 * sum(map(int, free)) or math.inf, int(limit) if limit.isdigit() else math.inf)


def _cpu_quota() -> float:
    version_1 = f"{_read(_CGROUP / 'cpu/cpu.cfs_quota_us')} {_read(_CGROUP / 'cpu/cpu.cfs_period_us')}"
    quota, _, period = (_read(_CGROUP / "cpu.max") or version_1).partition(" ")
    return int(quota) / int(period) if quota.isdigit() and period.isdigit() else math.inf


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _sysctl(name: str) -> int:
    value = ctypes.c_int(0)
    size = ctypes.c_size_t(ctypes.sizeof(value))
    ctypes.CDLL(None).sysctlbyname(name.encode(), ctypes.byref(value), ctypes.byref(size), None, 0)
    return value.value
