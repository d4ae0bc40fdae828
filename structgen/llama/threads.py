"""How many threads the processors have room for, beside what other processes use of them.

llama.cpp's threads meet at a barrier after every operation, and spin while they wait. When one of them shares
a processor with another process, all wait for its turns, so one thread too many is several times slower than
one too few. The number of threads does not change the logits.
"""

from __future__ import annotations

import os
from time import monotonic, process_time
from typing import NamedTuple

import psutil

_WINDOW_SECONDS = 0.25
"""The system counts time in ticks of up to 16 ms, so a shorter window would say little."""
_TOLERANCE = 0.35
"""A process that uses less of a processor than this is not worth giving up a thread for."""


class Sample(NamedTuple):
    time: float
    processors: int
    """The logical ones that this process may run on."""
    others: float
    """The seconds that other processes have used of them, since some start."""


def sample() -> Sample:
    """Processes of low priority do not count, as they give way."""
    times = psutil.cpu_times(percpu=True)
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(times))
    busy = sum(each.user + each.system for number, each in enumerate(times) if number in allowed)
    return Sample(monotonic(), len(allowed), busy - process_time())


class Headroom:
    def __init__(self) -> None:
        self._last = self._sample()
        self._free: int | None = None

    def limit(self, threads: int) -> int:
        """As many of `threads` as there were free processors in the last window, and at least one."""
        if self._last and monotonic() - self._last.time >= _WINDOW_SECONDS:
            last, self._last = self._last, self._sample()
            if (now := self._last) and now.processors == last.processors:
                used = max(0.0, now.others - last.others) / (now.time - last.time)
                self._free = max(1, int(now.processors - used + _TOLERANCE))
        return min(threads, self._free or threads)

    @staticmethod
    def _sample() -> Sample | None:
        try:
            return sample()
        except (OSError, psutil.Error):  # Some sandboxes hide the counters.
            return None


HEADROOM = Headroom()
"""One for the process. It begins to measure on import, and so knows the load by the first decode."""
