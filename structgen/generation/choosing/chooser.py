"""The greedy policy, which compares whole values.

Token by token, `null` competes with a quote that all strings share, an option wins by its first token, and
a span ends at the first word where stopping looks best. So the chooser decides on text, a value at a time.
The last bytes of that text wait until it is known what follows, since a model writes `"},` as one token.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from structgen.compiler import CompiledGrammar
from structgen.generation.choosing.decide import Decision, decide
from structgen.generation.choosing.lookahead import Lookahead, agreeing_tokens
from structgen.generation.choosing.position import CLOSERS, Position, name_of, names_of, next_position
from structgen.generation.choosing.scorer import Scorer
from structgen.generation.choosing.search import Search
from structgen.generation.choosing.siblings import Siblings
from structgen.generation.choosing.slot import Candidate, Slot, Written
from structgen.generation.decode.answer import END, REST, Answer, Choice, Origin, Step, Verdict
from structgen.generation.decode.fast_forward import forced_tokens
from structgen.generation.decode.needs import Steps
from structgen.generation.decode.options import NULL
from structgen.generation.decode.outline import Outline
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


class Chooser(TokenPolicy):
    def __init__(self, answer: Answer, setting: Setting) -> None:
        super().__init__(answer)
        self._request, self._room, self._scorer, self._blanks = setting
        assert isinstance(self._request.grammar, CompiledGrammar)
        self._grammar = self._request.grammar
        self._written: list[Written] = []
        self._siblings: Siblings | None = None
        self.reset()

    def reset(self) -> None:
        answer = self._answer
        self._text = bytearray(answer.text)
        """All that is decided. The answer's text is a start of it."""
        self._outline = Outline(self._text)
        self._following: bytes | None = None
        """The bytes that may come next, where a decision leaves fewer than the grammar does."""
        self._sampled = self._chosen = len(self._text)
        """Where the last token that the sampler took ends, and where the last decision does."""
        self._filled = -1
        """The start of the value that was last decided on."""
        kept = {value.pointer: answer.verdict_on(value) for value in self._outline.values}
        self._written = [
            each._replace(text=verdict.text, span=verdict.places.get(verdict.text))
            for each in self._written
            if (verdict := kept.get(each.pointer))
        ]

    def is_plain(self) -> bool:
        """So it is inside a string that the sampler has begun."""
        answer, value = self._answer, self._answer.outline.current
        is_begun = value is not None and value.kind == '"' and value.start + 1 < self._sampled
        return is_begun and len(self._text) < len(answer.text)

    def choose(self, next_token: Callable[[], Steps[Choice]]) -> Steps[list[Step]]:
        while True:
            cursor = self._catch_up()
            if steps := self._certain_steps():
                return steps
            if (position := self._position(cursor)) is None:
                return [self._take_token((yield from next_token()))]
            if self._chosen <= len(self._answer.text):
                yield from next_token()  # For the draft tokens that go with it.
            yield from self._fill(position)

    def _catch_up(self) -> Cursor:
        """Add what the loop has written and what the grammar forces. Gives a cursor at the end of that."""
        answer, cursor = self._answer, self._answer.cursor.copy()
        self._add(bytes(answer.text[len(self._text) :]))
        self._sampled = max(self._sampled, answer.picked)
        cursor.accept_bytes(self._waiting)
        # A SentencePiece model's first token begins with a space.
        forced = cursor.forced_bytes() or (b" " * (answer.model.adds_space and not self._text))
        while forced or (self._following is not None and len(forced := self._following) == 1):
            cursor.accept_bytes(forced)
            self._add(forced)
            forced = cursor.forced_bytes()
        return cursor

    def _add(self, text: bytes) -> None:
        if text:
            self._text += text
            self._outline.feed(text)
            self._following = None

    @property
    def _waiting(self) -> bytes:
        return bytes(self._text[len(self._answer.text) :])

    def _certain_steps(self) -> list[Step]:
        answer = self._answer
        tokens, held = forced_tokens(answer.cursor, answer.model, self._waiting)
        if self._following is not None and self._text[-1:].isdigit():  # No token joins it to a comma.
            tokens += held
        steps, offset = [], len(answer.text)
        for token in tokens:
            steps.append(Step(token, Origin.CHOSEN if offset < self._chosen else Origin.FORCED))
            offset += len(answer.vocabulary.piece(token))
        return steps

    def _position(self, cursor: Cursor) -> Position | None:
        """That of the next value, unless the sampler has begun to write it."""
        is_ended = not (cursor.allowed_bytes() if self._following is None else self._following).strip(CLOSERS)
        found = next_position(self._grammar, bytes(self._text), self._outline, cursor, is_ended=is_ended)
        if not self._text and cursor.fitting(b" "):  # Inside another text, the model lays out the start.
            return None
        if found is None or found.start == self._filled or not found.fields:
            return None
        return found if found.start + found.begun.startswith(b'"') >= self._sampled else None

    def _fill(self, position: Position) -> Steps[None]:
        request, options = self._request, self._request.options
        slot = Slot(
            request.source,
            position.pointer,
            name_of(position.fields[0]),
            names_of(self._grammar.fields),
            tuple(self._written),
            bool(options.examples) or request.is_learnt,
            self._answer.model.n_params,
        )
        ahead = Lookahead(self._answer, self._waiting, self._room)
        siblings = self._siblings if self._siblings and self._siblings.covers(slot.pointer) else None
        # In every row, the look at its other lists would take about as long as the row itself.
        if not (siblings or slot.row) and (siblings := (yield from Siblings.measure(position, ahead))):
            self._siblings = siblings
        search = Search(position, slot, ahead, self._scorer, self._blanks.get(slot.pattern, {}), siblings)
        yield from search.suggest(options.locale)
        yield from search.run(is_exhaustive=options.probabilities)
        decision = yield from decide(search, position, ahead, options.locale)
        self._commit(position, slot, self._reviewed(slot, search.candidates, decision))

    def _reviewed(self, slot: Slot, candidates: list[Candidate], decision: Decision) -> Verdict:
        """The verdict to carry out. A walk through a labelled record puts the label in its place."""
        return decision.verdict

    def _commit(self, position: Position, slot: Slot, verdict: Verdict) -> None:
        text, cursor = verdict.text, position.cursor
        self._answer.verdicts[position.pointer], self._filled = verdict, position.start
        added = END if text == END else position.addition(text or position.begun) or b""
        cursor.accept_bytes(added)
        self._add(added)
        if text != END and (text != REST or not position.is_nested):
            span, is_open = verdict.places.get(text), text == REST or text not in verdict.raw
            self._written.append(Written(slot.pointer, slot.pattern, text, span, is_open and not span))
        if text == REST:
            if not position.begun:  # Null and the end of the list have lost.
                self._following = cursor.allowed_bytes().translate(None, NULL[:1] + END) or None
            return
        self._chosen = len(self._text)
        if text[-1:].isdigit():
            self._following = bytes(byte for byte in cursor.allowed_bytes() if byte in CLOSERS)

    def _take_token(self, choice: Choice) -> Step:
        """The sampler's choice among the tokens that agree with what is decided."""
        answer, waiting = self._answer, self._waiting
        if waiting or self._following is not None:
            tokens = agreeing_tokens(answer.vocabulary, waiting, self._following)
            ends = np.array(answer.vocabulary.end_tokens if not waiting else (), np.intp)
            if (agrees := np.isin(choice.ids, np.append(tokens, ends))).any():
                choice = choice.where(agrees)
        step = self.sample(choice)
        piece = answer.vocabulary.piece(step.token)
        if len(piece) > len(waiting):
            self._sampled = len(answer.text) + len(piece)
        return step
