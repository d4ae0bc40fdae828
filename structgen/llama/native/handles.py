"""Who owns native memory. It is freed once it is closed and the last call that uses it has returned.

So `close` never waits and never pulls memory from under another thread, and using a handle takes no lock.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, NoReturn, Self

from structgen.errors import ClosedError, OptionError
from structgen.llama.native import fork

_FAMILY_LOCK = fork.lock()


class Pointer:
    """A native address that is valid for as long as this object lives. ctypes takes it as an argument."""

    __slots__ = ("__weakref__", "_as_parameter_", "needs")

    def __init__(self, address: Any, free: Callable[[Any], object] | None, *needs: object) -> None:
        self._as_parameter_ = address
        self.needs = list(needs)
        """What the native object points into, which therefore outlives it."""
        if free is not None:
            # Unlike `__del__`, a finaliser keeps that order within a garbage cycle too.
            weakref.finalize(self, _release, free, address, self.needs).atexit = False


def _release(free: Callable[[Any], object], address: Any, needs: list[object]) -> None:
    if not fork.is_refused():  # Freeing may wait for threads or a device that the child lacks.
        free(address)
    needs.clear()


class Resource:
    """The one owner of a pointer, and a context manager. Closing it closes what was made from it."""

    def __init__(self, pointer: Pointer, parent: Resource | None = None) -> None:
        self._slot = [pointer]
        self._children: weakref.WeakSet[Resource] = weakref.WeakSet()
        # At exit, too: some GPU backends assert that nothing is left, and daemon threads may still run.
        weakref.finalize(self, self._slot.clear)
        if parent is not None:
            with _FAMILY_LOCK:
                parent._children.add(self)
            if parent.closed:
                self.close()

    @property
    def pointer(self) -> Any:
        """For calls into llama.cpp, from within this package."""
        try:
            return self._slot[0]
        except IndexError:
            name = type(self).__name__
            raise ClosedError(
                f"this {name} was used after it, or its model, was closed; open another"
            ) from None

    @property
    def closed(self) -> bool:
        return not self._slot

    def check_open(self) -> None:
        _ = self.pointer

    def close(self) -> None:
        with _FAMILY_LOCK:
            held, children = self._slot.copy(), list(self._children)
            self._slot.clear()
        for child in children:
            child.close()
        held.clear()  # Freeing may take other locks, so not under this one.

    def __enter__(self) -> Self:
        self.check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise OptionError(
            f"a {type(self).__name__} cannot be copied or pickled; pass its path, and open it again"
        )
