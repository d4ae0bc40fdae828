"""A model with no weights. What it answers is validated as a real model's answer is."""

from __future__ import annotations

import copy
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import KW_ONLY, dataclass, replace
from random import Random
from typing import Any, Self

from structgen.errors import ModelError, OptionError, ValidationError
from structgen.generation.backends.base import Attempt, Backend, FinishedAttempt, Plan
from structgen.generation.driver.model import DrivenModel
from structgen.generation.driver.validation import check_reply
from structgen.generation.grounding.mentions import leaves
from structgen.generation.loading import default_name, intercept
from structgen.generation.model import Job, LanguageModel, finish
from structgen.generation.request import Request, as_list
from structgen.generation.result import Field, Reply, Usage
from structgen.llama.checks import check_integer, check_names, check_number
from structgen.matching import Cursor
from structgen.testing.texts import ReplayedJob, spell

_KEPT_PROMPTS = 100
_TRIES = 300
"""How many random instances may fail the target's validators before the fake model gives up."""

stand_ins: list[FakeModel] = []
"""The last one answers for every recorded model too, whenever that was loaded."""


@dataclass(frozen=True, slots=True)
class Answer:
    """A scripted value for a `FakeModel`, together with the other parts of its `Result`."""

    value: Any
    _: KW_ONLY
    confidence: float | Mapping[str, float] = 1.0
    """Of every field, or by JSON pointer; a field that is left out has 1."""
    truncated: Iterable[str] = ()
    reasoning: str | None = None


class FakeModel(DrivenModel):
    """Gives random valid instances, which depend on the seeds and the prompt alone, or scripted answers.

    `answers` is a list that is used up in order, a dict from prompts to answers, or a function of the
    prompt. An answer is a value, an `Answer`, or an exception to raise. Where the target's value cannot be
    a string, a string is the raw text of the reply.
    """

    def __init__(
        self,
        answers: Iterable[Any] | Mapping[str, Any] | Callable[[str], Any] | None = None,
        *,
        seed: int = 0,
    ) -> None:
        self.seed = check_integer("seed", seed, -(2**63), 2**64 - 1)
        self.prompts: deque[str] = deque(maxlen=_KEPT_PROMPTS)
        """The last user message of each of the latest calls."""
        if hasattr(answers, "model_dump"):  # It would pass for a list of its fields.
            raise OptionError("answers must be a list, not one value; put it in [ ]")
        super().__init__(_RandomAnswers(self) if answers is None else _Script(answers))

    @contextmanager
    def standing_in(self) -> Iterator[Self]:
        """Within the block, this model answers for every model that is asked for by name."""

        def load(name: str | None, parameters: Mapping[str, Any]) -> LanguageModel:
            twin = copy.copy(self)  # It shares the script and the log, but is closed by itself.
            twin.name, twin.closed = name or default_name(), False
            return twin

        stand_ins.append(self)
        try:
            with intercept(load):
                yield self
        finally:
            stand_ins.remove(self)

    def start(self, request: Request) -> Job:
        self.check_open()
        self.prompts.append(_prompt(request))
        if isinstance(self.backend, _Script):
            return ReplayedJob(finish(super().start(request)))
        result = finish(super().start(replace(request, options=replace(request.options, max_retries=0))))
        if isinstance(result.error, ValidationError):
            result.error.add_note(
                f"None of {_TRIES} random instances passed validation; give the fake model `answers`."
            )
        return ReplayedJob(replace(result, usage=Usage()))


class _Script(Backend):
    name = "fake"

    def __init__(self, answers: Iterable[Any] | Mapping[str, Any] | Callable[[str], Any]) -> None:
        is_lookup = isinstance(answers, Mapping) or callable(answers)
        self._answers = answers if is_lookup else deque(as_list("answers", answers))

    def attempt(self, plan: Plan) -> Attempt:
        return FinishedAttempt(self._reply(plan.request))

    def _reply(self, request: Request) -> Reply:
        answer = self._scripted(request)
        if isinstance(answer, BaseException):
            raise answer
        if isinstance(answer, Reply):
            return answer
        answer = answer if isinstance(answer, Answer) else Answer(answer)
        is_text = isinstance(answer.value, str) and not _takes_strings(request)
        text = answer.value if is_text else spell(request.grammar, answer.value)
        pointers, truncated = _pointers(request, text), tuple(as_list("truncated", answer.truncated))
        given = answer.confidence
        confidences = dict(given) if isinstance(given, Mapping) else dict.fromkeys(pointers, given)
        check_names(confidences, pointers, "pointer to a leaf of the answer")
        confidences = dict.fromkeys(pointers, 1.0) | confidences | dict.fromkeys(truncated, 0.0)
        fields = {name: Field(check_number("confidence", value, 0, 1)) for name, value in confidences.items()}
        return Reply(text, truncated=truncated, fields=fields, reasoning=answer.reasoning)

    def _scripted(self, request: Request) -> Any:
        prompt, answers = _prompt(request), self._answers
        if callable(answers):
            return answers(prompt)
        if isinstance(answers, Mapping) and prompt in answers:
            return answers[prompt]
        if isinstance(answers, deque) and answers:
            return answers.popleft()
        if request.rejected:  # So that the test sees why the script's last answer is invalid.
            return Reply(request.rejected[-1].text)
        remedy = "add one to the list" if isinstance(answers, deque) else "the keys of `answers` are prompts"
        raise ModelError(f"the fake model has no answer for the prompt {prompt!r:.200}; {remedy}")


class _RandomAnswers(Backend):
    name = "fake"

    def __init__(self, model: FakeModel) -> None:
        self._model = model

    def attempt(self, plan: Plan) -> Attempt:
        request = plan.request
        pictures = [image.digest for image in request.images]
        seeds = self._model.seed, request.options.seed, request.messages, request.source, pictures
        random = Random(ascii(seeds))
        for _ in range(_TRIES):  # An invalid sample is not the user's to see, as a retry or as a repair.
            reply = _sample(plan, random.getrandbits(64))
            with suppress(ValidationError):
                check_reply(request, reply)
                break
        return FinishedAttempt(reply)


def _sample(plan: Plan, seed: int) -> Reply:
    text, random = plan.grammar.sample(seed), Random(seed)
    return Reply(
        text, fields={each: Field(round(random.random(), 2)) for each in _pointers(plan.request, text)}
    )


def _prompt(request: Request) -> str:
    return next((each.content for each in reversed(request.messages) if each.role == "user"), "")


def _takes_strings(request: Request) -> bool:
    return request.target is not None and Cursor(request.grammar.program).accept_bytes(b'"')


def _pointers(request: Request, text: str) -> list[str]:
    try:
        return [pointer for pointer, _ in leaves(json.loads(text))] if request.target else [""]
    except (ValueError, RecursionError):  # Validation will say what is wrong with the text.
        return []
