"""Stands between every named model and its callers. A real model is loaded only to make a recording."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from structgen import hub
from structgen.errors import StructgenError, ValidationError
from structgen.generation.loading import load_directly
from structgen.generation.model import FinishedJob, Job, LanguageModel
from structgen.generation.request import Request
from structgen.generation.result import Result
from structgen.sampling import Greedy
from structgen.testing import recordings
from structgen.testing.fake import stand_ins
from structgen.testing.keys import Key, essential_key, exact_key, file_name, model_key, without_context
from structgen.testing.model_files import changed_files, file_digests
from structgen.testing.nearest import explain_miss
from structgen.testing.recordings import RecordingError
from structgen.testing.texts import ReplayedJob

if TYPE_CHECKING:
    from structgen.llama import Context, Model

_FORMER_DEFAULTS = ("HuggingFaceTB/SmolLM2-360M-Instruct",)
"""Their recordings still answer the calls that name no model."""


class Recorder:
    """The mode `once` records the calls that have no recording, `all` every call, and `none` no call."""

    def __init__(self, folder: Path, mode: str, root: Path) -> None:
        self.folder, self.mode, self.root = folder, mode, root
        self.replayed: set[str] = set()
        self.recorded: set[str] = set()
        self.faults: list[RecordingError] = []
        """Of the present test, whose code may have caught them."""
        self._draws: Counter[str] = Counter()
        self._lock = threading.Lock()

    def load(self, name: str | None, parameters: Mapping[str, Any]) -> LanguageModel:
        return _RecordedModel(self, name, parameters)

    def begin_test(self) -> None:
        self.faults.clear()
        self._draws.clear()

    def start(self, model: _RecordedModel, request: Request) -> Job:
        call = exact_key(request, self.root)
        draw = self._draw(essential_key(model.keys[0] | call, request, self.root), request)
        exact = [draw | name | call for name in model.keys]
        keys = [essential_key(each, request, self.root) for each in exact]
        for each, key in zip(exact, keys, strict=True):
            if (result := self._recorded(each, key, model, request)) is not None:
                return ReplayedJob(result)
        key, path = keys[0], self._find(exact[0], keys[0])
        if self.mode == "none":
            miss = RecordingError(
                f"this call has no recording in {self.folder}; run pytest with --structgen-record=once "
                f"where the model is at hand, and commit the new files.\n{self._explain(key, path, model)}"
            )
            return FinishedJob(self._fault(miss))
        return _RecordingJob(partial(self._keep, key, path, model, request), model.real(), request)

    def _recorded(self, exact: Key, key: Key, model: _RecordedModel, request: Request) -> Result[Any] | None:
        path, shared = self._find(exact, key), self.folder / file_name(without_context(key))
        if self._is_usable(path, model):
            self.replayed.add(path.name)
            return self._replay(path, request)
        if self._is_usable(shared, model):
            result = self._replay(shared, request)
            if not isinstance(result.error, ValidationError):  # In this call's context.
                self.replayed.add(shared.name)
                return result
        return None

    def _explain(self, key: Key, path: Path, model: _RecordedModel) -> str:
        for each in (path, self.folder / file_name(without_context(key))):
            if changed := _changed_since(each, model):
                return f"{each.name} was recorded before {model.name} changed, in {', '.join(changed)}."
        return explain_miss(key, self._calls)

    def _find(self, exact: Key, key: Key) -> Path:
        """The call's recording, under whichever name it was made, or else where it would be."""
        for path in (self.folder / file_name(exact), new := self.folder / file_name(key)):
            if path.is_file():
                return path
        return self._stored.get(file_name(essential_key(exact, None, self.root)), new)

    def _is_usable(self, path: Path, model: _RecordedModel) -> bool:
        is_there = path.name in self.recorded or (self.mode != "all" and path.is_file())
        return is_there and not _changed_since(path, model)

    def _keep(
        self, key: Key, path: Path, model: _RecordedModel, request: Request, result: Result[Any]
    ) -> Result[Any]:
        """The result as it will be replayed, so that a test that passes now also passes then."""
        shared = self.folder / file_name(without_context(key))
        is_first_answer = result.error is None and not result.usage.retries
        if is_first_answer and not (path.is_file() or self._is_usable(shared, model)):
            key, path = without_context(key), shared
        if (recording := recordings.record(key, model.files, request, result)) is None:
            return result
        try:
            recordings.write(path, recording)
        except RecordingError as error:
            return self._fault(error)
        self.recorded.add(path.name)
        return self._replay(path, request)

    def _replay(self, path: Path, request: Request) -> Result[Any]:
        try:
            return recordings.replay(path, request)
        except RecordingError as error:
            return self._fault(error)

    def _fault(self, error: RecordingError) -> Result[Any]:
        self.faults.append(error)
        return Result.failure(error)

    def _draw(self, key: Key, request: Request) -> Key:
        """A call that samples with no seed is a new draw each time that a test repeats it."""
        sampler = request.options.sampler
        if request.options.seed is not None or sampler.is_greedy or isinstance(sampler.selector, Greedy):
            return {}
        with self._lock:
            self._draws[name := file_name(without_context(key))] += 1
            return {"draw": self._draws[name]}

    @cached_property
    def _calls(self) -> dict[str, Key]:
        """The essential key of each file. One that was edited out of shape has none."""
        calls = {}
        for path, recording in recordings.read_all(self.folder):
            with suppress(AttributeError, LookupError, TypeError, ValueError):
                file_name(call := essential_key(recording["call"], None, self.root))
                calls[path.name] = call
        return calls

    @cached_property
    def _stored(self) -> dict[str, Path]:
        return {file_name(call): self.folder / name for name, call in self._calls.items()}


def _changed_since(path: Path, model: _RecordedModel) -> list[str]:
    """The files of the model that are not those that the recording was made with."""
    with suppress(RecordingError, AttributeError):  # Replaying it will say what is wrong.
        return changed_files(recordings.read(path).get("model_files", {}), model.files) if model.files else []
    return []


class _RecordedModel(LanguageModel):
    def __init__(self, recorder: Recorder, name: str | None, parameters: Mapping[str, Any]) -> None:
        names = [hub.DEFAULT_MODEL, *_FORMER_DEFAULTS] if name is None else [name]
        self.name = names[0]
        self.keys = [model_key(each, parameters, recorder.root) for each in names]
        """Its calls are recorded under the first, and replayed under any."""
        self.files = file_digests(self.name, parameters)
        self._recorder, self._parameters = recorder, parameters
        self._real: LanguageModel | None = None
        self._lock = threading.Lock()

    def start(self, request: Request) -> Job:
        self.check_open()
        return stand_ins[-1].start(request) if stand_ins else self._recorder.start(self, request)

    def real(self) -> LanguageModel:
        self.check_open()
        if self._recorder.mode == "none":
            raise RecordingError(f"the weights of {self.name} are not at hand: only its answers are replayed")
        with self._lock:
            if self._real is None:
                self._real = load_directly(self.name, self._parameters)
                self.width = self._real.width
            return self._real

    @property
    def llama(self) -> Model:
        return self.real().llama

    @property
    def context(self) -> Context:
        return self.real().context

    def close(self) -> None:
        super().close()
        if self._real is not None:
            self._real.close()


class _RecordingJob(Job):
    def __init__(
        self, keep: Callable[[Result[Any]], Result[Any]], model: LanguageModel, request: Request
    ) -> None:
        self._keep = keep
        self._lock = threading.Lock()
        try:
            self._job = model.start(request)
        except StructgenError as error:
            self._job = FinishedJob(Result.failure(error))

    @property
    def text(self) -> str:
        return self._job.text

    def advance(self) -> None:
        self._job.advance()
        with self._lock:
            if self.result is None and (result := self._job.result) is not None:
                self.result = self._keep(result)

    def cancel(self) -> None:
        self._job.cancel()
