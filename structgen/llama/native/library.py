"""The state that llama.cpp has once for the process: its backends, its log, and its view of Ctrl-C."""

from __future__ import annotations

import logging
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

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


def forget_errors() -> None:
    _log.first_error = None


def failure_reason() -> str:
    """The first error that llama.cpp logged on this thread since `forget_errors`; it returns no more."""
    message = " ".join((_log.first_error or "no reason was given").split())
    return re.sub(r"^\w+: (error loading model: )?", "", message)


@contextmanager
def long_call() -> Iterator[threading.Event]:
    """Hold Ctrl-C back until the block ends, and set the event meanwhile so that a callback can give up.

    Raised inside one of llama.cpp's callbacks, a `KeyboardInterrupt` would be printed and lost.
    """
    forget_errors()
    interrupted = threading.Event()
    if not hears_interrupts():
        yield interrupted
        return
    signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if interrupted.is_set():
            raise KeyboardInterrupt from None


def hears_interrupts() -> bool:
    """Whether Ctrl-C would raise `KeyboardInterrupt` on this thread."""
    return (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
