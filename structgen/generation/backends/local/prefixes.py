"""Evaluated prefixes on disk, so that another process need not read the instructions and examples again.

A file is named by a hash of all that its state depends on, and holds a CRC-32 and then llama.cpp's own
format. Nothing here is needed: a file that cannot be read or written is passed over.
"""

from __future__ import annotations

import hashlib
import logging
import os
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from structgen.errors import OptionError
from structgen.generation.decode.needs import Item
from structgen.hub import cache_folder
from structgen.llama import Context

FORMAT_VERSION = 1

_LIMIT_VARIABLE, _DEFAULT_LIMIT = "STRUCTGEN_PREFIX_CACHE_MB", "2000"
_CHECKSUM_SIZE = 4

logger = logging.getLogger("structgen.llama")


class PrefixStore:
    def __init__(self, context: Context) -> None:
        # A GPU evaluates a prefix about as fast as a disk delivers it.
        limit = os.environ.get(_LIMIT_VARIABLE) or ("0" if context.model.uses_gpu else _DEFAULT_LIMIT)
        if not limit.isdecimal():
            raise OptionError(f"{_LIMIT_VARIABLE} must be a whole number, or 0 for no cache, not {limit!r}")
        self._context, self._limit = context, int(limit) * 10**6
        self._folder = cache_folder() / f"prefixes-v{FORMAT_VERSION}"
        self._library = version("llama-cpp-python")

    def load(self, items: Sequence[Item]) -> bytes | None:
        """The state of a sequence that holds these items, if it has been saved and is whole."""
        if not self._limit:
            return None
        path = self._path(items)
        try:
            data = path.read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        state = data[_CHECKSUM_SIZE:]
        return state if state and data[:_CHECKSUM_SIZE] == _checksum(state) else None

    def save(self, items: Sequence[Item], sequence: int) -> None:
        """Keep a sequence that holds just these items, in place of those that were used least recently."""
        if not self._limit or (state := self._context.cache.state(sequence, self._limit // 2)) is None:
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._trim(self._limit - len(state) - _CHECKSUM_SIZE)
            descriptor, partial = tempfile.mkstemp(
                ".partial", dir=self._folder
            )  # Only its owner may read it.
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.writelines((_checksum(state), state))
                Path(partial).replace(self._path(items))
            finally:
                Path(partial).unlink(missing_ok=True)
        except OSError as error:
            logger.info("cannot keep the evaluated prefix in %s: %s", self._folder, error)

    def _trim(self, room: int) -> None:
        files = [(path.stat(), path) for path in self._folder.iterdir()]
        for status, path in sorted(files, key=lambda file: file[0].st_mtime_ns, reverse=True):
            if (room := room - status.st_size) < 0:
                path.unlink(missing_ok=True)

    def _path(self, items: Sequence[Item]) -> Path:
        context = self._context
        identity = (
            self._library,
            context.model.stamp,
            context.model.uses_gpu,
            [(adapter.stamp, scale) for adapter, scale in context.adapters.items()],
            replace(context.params, n_threads=None, n_threads_batch=None),
            items,
        )
        return self._folder / f"{hashlib.sha256(ascii(identity).encode()).hexdigest()}.state"


def _checksum(state: bytes) -> bytes:
    return zlib.crc32(state).to_bytes(_CHECKSUM_SIZE, "little")
