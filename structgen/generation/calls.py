"""The blocking calls."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar, Unpack, overload

from structgen.errors import ClosedError, OptionError, StructgenError, TruncationWarning
from structgen.generation.arguments import Call, Keywords
from structgen.generation.model import FinishedJob, Job, LanguageModel, finish
from structgen.generation.request import Prompt, PromptLike
from structgen.generation.result import Result

T = TypeVar("T")

_FIRST_WIDTH, _USUAL_WIDTH = 6, 16
"""On a CPU a wide batch is slow for each of its requests, so one that starts narrow has results sooner.
Whoever asks for a wider one than usual gets it from the start."""
_READ_AHEAD = 4
"""While a slow item holds up the order, at most this many batches of later ones are begun."""


@overload
def generate(target: type[T], prompt: PromptLike, **options: Unpack[Keywords]) -> T: ...
@overload
def generate(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> Any: ...
def generate(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> Any:
    """Ask the model for a value of `target`, and return it validated.

        person = structgen.generate(Person, "Ada Lovelace is 36.")

    `target` is a type, a JSON Schema, a `Grammar`, `Tools` or a function. `prompt` is a string, a `Document`
    or a list of chat messages. If no attempt gives a valid value, this raises `ValidationError`.
    """
    return deliver(finish(start(target, prompt, options))).value


@overload
def complete(target: type[T], prompt: PromptLike, **options: Unpack[Keywords]) -> Result[T]: ...
@overload
def complete(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> Result[Any]: ...
def complete(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> Result[Any]:
    """Like `generate`, but return a `Result`, which also has the confidence and the place of each value."""
    return deliver(finish(start(target, prompt, options)))


@overload
def generate_many(
    target: type[T], prompts: Iterable[PromptLike], **options: Unpack[Keywords]
) -> Iterator[Result[T]]: ...
@overload
def generate_many(
    target: Any, prompts: Iterable[PromptLike], **options: Unpack[Keywords]
) -> Iterator[Result[Any]]: ...
def generate_many(
    target: Any, prompts: Iterable[PromptLike], **options: Unpack[Keywords]
) -> Iterator[Result[Any]]:
    """Run the prompts in batches, and yield their results in order. A failed one has an `error`."""
    call = Call(target, options)
    if isinstance(prompts, str | bytes | Mapping | Prompt) or not isinstance(prompts, Iterable):
        raise OptionError(f"prompts must be an iterable of prompts, not {type(prompts).__name__}")
    return _results(call, call.model(), iter(prompts))


def render_prompt(target: Any, prompt: PromptLike, **options: Unpack[Keywords]) -> str:
    """Return the text that the model would read for this call, with its chat template applied."""
    call = Call(target, options)
    request = call.request(prompt)
    return call.model().render(request)


def start(target: Any, prompt: PromptLike, options: Mapping[str, Any]) -> Job:
    call = Call(target, options)
    request = call.request(prompt)
    return call.model().start(request)


def deliver(result: Result[Any]) -> Result[Any]:
    """Raise a failure, and warn of truncation at the line that called our caller."""
    if result.error is not None:
        raise result.error
    if result.truncated:
        places = ", ".join(pointer or "the value" for pointer in result.truncated)
        warnings.warn(
            f"closed by force, and perhaps incomplete: {places}. Raise max_tokens or the text's maxLength, "
            "unless the model was repeating itself",
            TruncationWarning,
            stacklevel=3,
        )
    return result


def _results(call: Call, model: LanguageModel, prompts: Iterator[PromptLike]) -> Iterator[Result[Any]]:
    jobs: deque[Job] = deque()
    unreadable: Exception | None = None
    delivered, first = 0, _FIRST_WIDTH if model.width <= _USUAL_WIDTH else model.width
    try:
        while True:
            for job in jobs:
                job.poll()
            running = sum(job.result is None for job in jobs)
            window = min(first + delivered, _READ_AHEAD * model.width)
            room = min(model.width - running, window - len(jobs))
            try:
                for prompt in islice(prompts, 0 if unreadable else room):
                    jobs.append(_begin(call, model, prompt))
            except Exception as error:  # The work that is under way is handed over first.
                unreadable = error
            if not jobs:
                break
            if (result := jobs[0].result) is None:
                jobs[0].advance()
            else:
                jobs.popleft()
                delivered += 1
                yield result if result.error else deliver(result)
        if unreadable:
            raise unreadable
    finally:
        for job in jobs:
            job.cancel()


def _begin(call: Call, model: LanguageModel, prompt: PromptLike) -> Job:
    try:
        return model.start(call.request(prompt))
    except ClosedError:
        raise
    except StructgenError as error:
        return FinishedJob(Result.failure(error))
