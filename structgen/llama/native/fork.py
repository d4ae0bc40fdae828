"""What a forked child may do with llama.cpp.

A child has only the thread that forked. OpenMP would wait for the parent's other threads for ever, a GPU
driver does not survive, and another thread may have been halfway through a decode. In those cases the child
gets an error when it computes. Tokenising and grammars always work, as their locks are renewed.
"""

from __future__ import annotations

import os
import threading
import weakref
from functools import cached_property
from typing import Any, TypeVar

from structgen.errors import ModelError

_Class = TypeVar("_Class", bound=type)

_locks: weakref.WeakSet[Any] = weakref.WeakSet()
_computing_threads: set[int] = set()
_is_forbidden = False
"""Whether the children of this process are refused."""
_is_refused = False


def check() -> None:
    """Call before computing, and before taking a lock that is held while computing."""
    if _is_refused:
        raise ModelError(
            "this process was forked from one that had run a model, and llama.cpp would hang here; "
            'start it with multiprocessing.get_context("spawn"), and load the model in it'
        )
    _computing_threads.add(threading.get_ident())


def forbid() -> None:
    """Call before starting native threads or using a GPU."""
    global _is_forbidden
    _is_forbidden = True


def is_refused() -> bool:
    return _is_refused


def lock() -> threading.RLock:
    """A lock that is free in a child, if another thread held it at the fork."""
    _locks.add(made := threading.RLock())
    return made


def renews_caches(owner: _Class) -> _Class:
    """Python 3.11 computes a `cached_property` under a lock, which needs renewing like ours."""
    cached = (member for member in vars(owner).values() if isinstance(member, cached_property))
    _locks.update(member.lock for member in cached if hasattr(member, "lock"))
    return owner


def _enter_child() -> None:
    global _is_refused
    _is_refused |= _is_forbidden or bool(_computing_threads - {threading.get_ident()})
    for each in _locks:
        if each.acquire(blocking=False):
            each.release()
        else:
            each._at_fork_reinit()  # As the standard library renews its own.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_enter_child)
