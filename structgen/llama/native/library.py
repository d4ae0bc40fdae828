"""The state that llama.cpp has once for the process: its backends, its log, and its view of Ctrl-C."""

from __future__ import annotations

import logging
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import llama_cpp

logger = logging.getLogger("structgen.llama")
logger.addHandler(logging.NullHandler())

# `ggml_log_level`. Any other value continues the line before.
_LEVELS = {1: logging.DEBUG, 2: logging.INFO, 3: logging.WARNING, 4: logging.ERROR}


class _Log(threading.local):
    level = logging.DEBUG
    unfinished = b""
    first_error: str | None = None


_log = _Log()


def _receive(level: int, text: bytes | None, _: object) -> None:
    _log.level = _LEVELS.get(level, _log.level)
    *lines, _log.unfinished = (_log.unfinished + (text or b"")).split(b"\n")
    message = b"\n".join(lines).decode(errors="replace").strip()
    if message:
        logger.log(_log.level, "%s", message)
        if _log.level == logging.ERROR and _log.first_error is None:
            _log.first_error = message


LOG_CALLBACK = llama_cpp.llama_log_callback(_receive)
llama_cpp.llama_log_set(LOG_CALLBACK, None)
llama_cpp.llama_backend_init()


def failure_reason() -> str:
    """The first error that llama.cpp logged on this thread in the last `held_interrupts` block."""
    message = " ".join((_log.first_error or "no reason was given").split())
    return re.sub(r"^\w+: (error loading model: )?", "", message)


@dataclass(slots=True)
class Interrupt:
    can_come: bool
    """Whether Ctrl-C would raise `KeyboardInterrupt` on this thread."""
    has_come: bool = False


@contextmanager
def held_interrupts() -> Iterator[Interrupt]:
    """For every call that may log. Ctrl-C is held back until the block ends.

    Raised inside one of llama.cpp's callbacks, a `KeyboardInterrupt` would be printed and lost.
    """
    _log.first_error = None
    is_main = threading.current_thread() is threading.main_thread()
    interrupt = Interrupt(is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler)
    if not interrupt.can_come:
        yield interrupt
        return
    signal.signal(signal.SIGINT, lambda *_: setattr(interrupt, "has_come", True))
    try:
        yield interrupt
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if interrupt.has_come:
            raise KeyboardInterrupt from None
