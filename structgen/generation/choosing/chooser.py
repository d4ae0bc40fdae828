"""The greedy policy, which compares whole values.

Token by token, `null` competes with a quote that all strings share, an option wins by its first token, and
a span ends at the first word where stopping looks best. So the chooser decides on text, a value at a time.
The last bytes of that text wait until it is known what follows, since a model writes `"},` as one token.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from structgen.compiler import CompiledGrammar
from structgen.generation.choosing.decide import Decision, decide
from structgen.generation.choosing.decided import Decided
from structgen.generation.choosing.forecast import Forecast
from structgen.generation.choosing.lookahead import Lookahead, agreeing_tokens, is_number
from structgen.generation.choosing.position import Position, name_of, names_of
from structgen.generation.choosing.scorer import Scorer
from structgen.generation.choosing.search import Search
from structgen.generation.choosing.siblings import Siblings
from structgen.generation.choosing.slot import Candidate, Slot
from structgen.generation.decode.answer import REST, Answer, Choice, Origin, Step, Verdict
from structgen.generation.decode.fast_forward import forced_tokens
from structgen.generation.decode.needs import Steps
from structgen.generation.decode.policy import TokenPolicy
from structgen.generation.request import Request
from structgen.matching import Cursor

Blanks: TypeAlias = Mapping[str, Mapping[bytes, float]]
"""By a field's pattern, the probabilities of its candidates in an answer to no text at all."""


class Setting(NamedTuple):
    request: Request
    room: int
    """The most tokens that the answer may have."""
    scorer: Scorer
    blanks: Blanks
    share: Callable[[], float]
    """The answer's part of the cost of a decode call, which decides how much is drafted."""


class Chooser(TokenPolicy):
    def __init__(self, answer: Answer, setting: Setting) -> None:
        super().__init__(answer)
        request, self._room, self._scorer, self._blanks, share = setting
        grammar, self._options = request.grammar, request.options
        assert isinstance(grammar, CompiledGrammar)
        root = Slot(
            request.source,
            "",
            name_of(grammar.fields.root),
            names_of(grammar.fields),
            has_examples=bool(self._options.examples) or request.is_learnt,
            model_parameters=answer.model.n_params,
        )
        self._decided = Decided(grammar, root, b"")
        self._forecast = Forecast(self._scorer, self._options.locale, share)
        self._siblings: Siblings | None = None
        self.reset()

    def reset(self) -> None:
        answer, before = self._answer, self._decided
        self._sampled = self._chosen = len(answer.text)
        """Where the last token that the sampler took ends, and where the last decision does."""
        kept = {value.pointer: answer.verdict_on(value) for value in answer.outline.values}
        written = tuple(
            each._replace(text=verdict.text, span=verdict.places.get(verdict.text))
            for each in before.written
            if (verdict := kept.get(each.pointer))
        )
        self._decided = Decided(before.grammar, before.root, bytes(answer.text), written)

    def is_plain(self) -> bool:
        """So it is inside a string that the sampler has begun."""
        answer, value = self._answer, self._answer.outline.current
        is_begun = value is not None and value.kind == '"' and value.start + 1 < self._sampled
        return is_begun and len(self._decided.text) < len(answer.text)

    def choose(self, next_token: Callable[[], Steps[Choice]]) -> Steps[list[Step]]:
        while True:
            cursor = self._catch_up()
            if steps := self._certain_steps():
                return steps
            position = self._decided.position(cursor)
            if position is None or position.start + position.begun.startswith(b'"') < self._sampled:
                return [self._take_token((yield from next_token()))]
            yield from self._fill(position)

    def _catch_up(self) -> Cursor:
        """Add what the loop has written and what the grammar forces. Gives a cursor at the end of that."""
        answer, decided, cursor = self._answer, self._decided, self._answer.cursor.copy()
        decided.add(bytes(answer.text[len(decided.text) :]))
        self._sampled = max(self._sampled, answer.picked)
        if answer.model.adds_space and not (decided.text or cursor.forced_bytes()):
            decided.add(b" ")  # A SentencePiece model's first token begins with a space.
        cursor.accept_bytes(self._waiting)
        decided.add_forced(cursor)
        return cursor

    @property
    def _waiting(self) -> bytes:
        return self._decided.text[len(self._answer.text) :]

    def _certain_steps(self) -> list[Step]:
        answer, decided = self._answer, self._decided
        tokens, held = forced_tokens(answer.cursor, answer.model, self._waiting)
        if decided.following is not None and is_number(decided.text):  # No token joins it to a comma.
            tokens += held
        steps, offset = [], len(answer.text)
        for token in tokens:
            steps.append(Step(token, Origin.CHOSEN if offset < self._chosen else Origin.FORCED))
            offset += len(answer.vocabulary.piece(token))
        return steps

    def _fill(self, position: Position) -> Steps[None]:
        answer, decided, options = self._answer, self._decided, self._options
        slot, ahead = decided.slot(position), Lookahead(answer, self._waiting, self._room)
        siblings = self._siblings if self._siblings and self._siblings.covers(slot.pointer) else None
        # In every row, the look at its other lists would take about as long as the row itself.
        if not (siblings or slot.row) and (siblings := (yield from Siblings.measure(position, ahead))):
            self._siblings = siblings
        drafts = partial(self._forecast.drafts, decided, position, ahead)
        search = Search(position, slot, ahead, self._scorer, self._blanks.get(slot.pattern), siblings, drafts)
        yield from search.suggest(options.locale)
        yield from search.run(is_exhaustive=options.probabilities)
        decision = yield from decide(search, position, ahead, options.locale)
        verdict = answer.verdicts[position.pointer] = self._reviewed(slot, search.candidates, decision)
        text = verdict.text
        decided.commit(
            position, position.cursor, text, verdict.places.get(text), is_listed=text in verdict.raw
        )
        if text != REST:
            self._chosen = len(decided.text)

    def _reviewed(self, slot: Slot, candidates: list[Candidate], decision: Decision) -> Verdict:
        """The verdict to carry out. A walk through a labelled record puts the label in its place."""
        return decision.verdict

    def _take_token(self, choice: Choice) -> Step:
        """The sampler's choice among the tokens that agree with what is decided."""
        answer, waiting, following = self._answer, self._waiting, self._decided.following
        if waiting or following is not None:
            tokens = agreeing_tokens(answer.vocabulary, waiting, following)
            ends = np.array(answer.vocabulary.end_tokens if not waiting else (), np.intp)
            if (agrees := np.isin(choice.ids, np.append(tokens, ends))).any():
                choice = choice.where(agrees)
        step = self.sample(choice)
        piece = answer.vocabulary.piece(step.token)
        if len(piece) > len(waiting):
            self._sampled = len(answer.text) + len(piece)
        return step
