"""A backend as a `LanguageModel`. This is the one place that splits, validates and asks again."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from structgen.documents.ranker import Ranker
from structgen.errors import Attempt as Rejection
from structgen.errors import BudgetError, StructgenError, ValidationError
from structgen.generation.backends.base import Backend, Plan
from structgen.generation.decode.lengths import seemingly_cut
from structgen.generation.driver import chunks, plans
from structgen.generation.driver.doubts import flagging
from structgen.generation.driver.jobs import GeneratorJob, Waits
from structgen.generation.driver.passages import from_passages, selected
from structgen.generation.driver.repairs import Rejections
from structgen.generation.driver.validation import check_reply
from structgen.generation.driver.walks import BlankCache, walk_labels
from structgen.generation.grounding.mentions import leaves
from structgen.generation.model import Job, LanguageModel
from structgen.generation.request import Request
from structgen.generation.result import Reply, Result, Usage

if TYPE_CHECKING:
    from structgen.generation.choosing.scorer import Scorer
    from structgen.generation.choosing.slot import Observation
    from structgen.llama import Context, Model


class DrivenModel(LanguageModel):
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.name, self.path, self.width = backend.name, backend.path, backend.width
        self.sees_images = backend.abilities.images
        self._scorer: Scorer | None = None
        self._blanks = BlankCache(backend)

    def scoring(self, scorer: Scorer) -> Self:
        """The same backend, with other weights and features to choose values by."""
        twin = copy(self)
        twin._scorer = scorer
        return twin

    def walk(self, labelled: Iterable[tuple[Request, str]]) -> Iterator[list[Observation]]:
        """What the model says at each slot of some records, with the right answer's text as its prefix."""
        self._native()
        return walk_labels(
            self.backend, self._blanks, ((self._plan(each), label) for each, label in labelled)
        )

    def _plan(self, request: Request) -> Plan:
        return replace(plans.fitting_plan(self.backend, request), scorer=self._scorer)

    @property
    def n_ctx(self) -> int | None:
        """The tokens that one call may use, where that is known."""
        return self.backend.n_ctx

    def start(self, request: Request) -> Job:
        self.check_open()
        plans.check_abilities(self.backend, request)
        if request.options.split == "passages":
            return GeneratorJob(from_passages(self.start, request, Ranker()))
        if parts := chunks.split(self.backend, request):
            steps = chunks.extract(self, request, parts)
        else:
            steps = self._answer(self._plan(chunks.budgeted(request)))
        return GeneratorJob(flagging(steps, request.options.review_below))

    def _answer(self, plan: Plan) -> Waits:
        """Ask until an answer is valid, or the retries are used up."""
        if blank := self._blanks.walking(plan):
            yield [blank.attempt]
            plan = replace(plan, blanks=blank.blanks)
        request, retries = plan.request, plan.request.options.max_retries
        attempts = [self.backend.attempt(plan)]
        rejections = Rejections(request)
        rejected = rejections.attempts
        result: Result[Any] | None = None
        made = 0
        try:
            while result is None:
                yield attempts[-1:]
                outcome = attempts[-1].outcome
                try:
                    result = _judge(request, outcome, rejections)
                except ValidationError as error:
                    assert isinstance(outcome, Reply)
                    if not rejections.add(outcome, error) or len(rejected) > retries:
                        result = rejections.failure()
                    elif _repairs_failed(rejected, retries) or not attempts[-1].repair(error.problems):
                        attempts.append(self.backend.attempt(plans.corrected(plan, rejected)))
                    made += result is None
        finally:
            attempts[-1].cancel()
        if result.error is None and request.target is not None and self.backend.is_remote:
            cut = seemingly_cut(request, leaves(json.loads(result.text)))
            result = replace(result, truncated=tuple(dict.fromkeys((*result.truncated, *cut))))
        usage = sum((attempt.usage for attempt in attempts), Usage())
        return replace(result, usage=replace(usage, retries=made))

    def render(self, request: Request) -> str:
        self.check_open()
        if request.options.split == "passages":
            request, passages = selected(request, Ranker())
            request = chunks.with_source(request, passages.text)
        return self.backend.render(plans.full_plan(request, backend=self.backend))

    @property
    def llama(self) -> Model:
        return self._native()[0]

    @property
    def context(self) -> Context:
        return self._native()[1]

    def _native(self) -> tuple[Model, Context]:
        self.check_open()
        if (native := self.backend.native()) is None:
            raise self._not_local()
        return native

    def close(self) -> None:
        super().close()
        self.backend.close()


def _judge(request: Request, outcome: object, rejections: Rejections) -> Result[Any]:
    if isinstance(outcome, Reply):
        request = request if outcome.chat.no_call is None else request.for_content()
        if rejections.forbids(outcome):
            return rejections.failure()
        return rejections.repaired(check_reply(request, outcome))
    if rejections.attempts and isinstance(outcome, BudgetError):  # No room to show the model its mistake.
        return rejections.failure(outcome)
    assert isinstance(outcome, StructgenError)
    return Result.failure(outcome)


def _repairs_failed(rejected: list[Rejection], retries: int) -> bool:
    """If a repair was rejected in the same place, the last retry goes to telling the model what is wrong."""
    if not len(rejected) == retries > 1:
        return False
    earlier, later = ({problem.pointer for problem in each.problems} for each in rejected[-2:])
    return earlier == later
