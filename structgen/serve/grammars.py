"""Requests' schemas, tools and GBNF as grammars.

Compiling is Python, which holds the interpreter's lock and cannot be stopped. So it is done in worker
processes, and one that takes too long, or whose clients have all hung up, is killed while the others go on.
"""

from __future__ import annotations

import asyncio
import json
import pickle
from collections import Counter, OrderedDict
from typing import Any

import anyio
import anyio.to_process
import anyio.to_thread

from structgen.errors import StructgenError
from structgen.grammar import Grammar
from structgen.serve.failures import RequestError, as_request_error
from structgen.serve.limits import ServerLimits
from structgen.serve.worker import Kind, compile_pickled, warm_up

_KEPT = 64
_WORKERS = 4


class Grammars:
    """A cache for one event loop. Requests that need the same grammar at once share its compilation."""

    def __init__(self, limits: ServerLimits) -> None:
        self._limits = limits
        self._kept: OrderedDict[tuple[Kind, str], asyncio.Task[Grammar | RequestError]] = OrderedDict()
        self._waiting: Counter[asyncio.Task[Grammar | RequestError]] = Counter()
        self._workers = asyncio.Semaphore(_WORKERS)

    async def get(self, kind: Kind, given: Any, param: str) -> Grammar:
        """`param` is the member of the request to name in an error."""
        key = kind, json.dumps(given, ensure_ascii=False)
        if len(key[1].encode(errors="replace")) > self._limits.schema_bytes:
            message = f"`{param}` is over the limit of {self._limits.schema_bytes:,} bytes; shorten it"
            raise RequestError(400, "schema_too_large", message, param)
        if key not in self._kept:
            self._kept[key] = asyncio.create_task(self._compile(*key, param))
        self._kept.move_to_end(key)
        task = self._kept[key]
        if len(self._kept) > _KEPT:
            self._kept.popitem(last=False)
        self._waiting[task] += 1
        try:
            outcome = await asyncio.shield(task)
        finally:
            self._waiting -= Counter([task])
            if task not in self._waiting and task.cancel():
                self._kept.pop(key, None)
        if isinstance(outcome, RequestError):
            self._kept.pop(key, None)
            raise outcome
        return outcome

    async def _compile(self, kind: Kind, text: str, param: str) -> Grammar | RequestError:
        """A failure is returned, as those who wanted the grammar may all have hung up."""
        seconds = self._limits.compile_seconds
        try:
            async with self._workers:
                await anyio.to_process.run_sync(warm_up)  # Starting a worker is no fault of the schema's.
                with anyio.fail_after(seconds):
                    pickled = await anyio.to_process.run_sync(compile_pickled, kind, text, cancellable=True)
            grammar: Grammar = await anyio.to_thread.run_sync(pickle.loads, pickled)
        except TimeoutError:
            message = f"`{param}` took more than {seconds:g} s to compile; simplify it"
            return RequestError(400, "schema_too_complex", message, param)
        except (StructgenError, RecursionError, anyio.BrokenWorkerProcess) as error:
            return as_request_error(error, param)
        return grammar
