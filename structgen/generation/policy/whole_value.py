"""The greedy policy, which compares whole values.

Token by token, `null` competes with a quote that all strings share, and an option wins by its first
token. Here a few options are scored all at once, and any other nullable value is written provisionally.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from structgen.generation.decode.answer import (
    OPENINGS,
    Answer,
    Choice,
    Claim,
    Origin,
    Step,
    Verdict,
    allowed_mass,
)
from structgen.generation.decode.fast_forward import decided_steps
from structgen.generation.decode.moves import Commit, Move, Provisional, Rewind
from structgen.generation.decode.needs import Steps
from structgen.generation.decode.options import NULL, Upcoming, finite_options, upcoming_value
from structgen.generation.decode.outline import Value
from structgen.generation.policy.format_search import likeliest_steps
from structgen.generation.policy.per_token import TokenPolicy
from structgen.generation.policy.scorer import LOOK_AHEAD, Scorer, option_probabilities
from structgen.generation.policy.weights import Place
from structgen.matching import Cursor

_FEW_BYTES = 32
"""A string that can start with no more than these has a strict form."""


@dataclass(slots=True)
class _Trial:
    """An open value that gives way to null as soon as it is the less likely of the two."""

    count: int
    """The steps of the answer before it."""
    start: int
    place: Place
    null: float
    value: float
    choices: int = 0
    is_copied: bool = False


class WholeValuePolicy(TokenPolicy):
    def __init__(self, answer: Answer, room: int, scorer: Scorer, *, has_spans: bool) -> None:
        super().__init__(answer)
        self._room, self._scorer, self._weights, self._has_spans = room, scorer, scorer.weights, has_spans
        self._trial: _Trial | None = None

    def reset(self) -> None:
        self._trial = None

    def choose(self, next_token: Callable[[], Steps[Choice]], *, is_closing: bool) -> Steps[Move]:
        answer, weights, forced = self._answer, self._weights, self._answer.cursor.forced_bytes()
        upcoming = self._upcoming(forced)
        if upcoming and (options := self._options(upcoming, forced)):
            raw = yield from option_probabilities(answer, upcoming.start, options)
            shares = self._scorer.shares((upcoming.key, tuple(options)), raw, weights.forbidden_option)
            verdict, best = Verdict(upcoming.start, shares, raw), max(shares, key=shares.__getitem__)
            return Commit(decided_steps(answer, len(answer), verdict, best))
        if is_closing:
            return (yield from super().choose(next_token, is_closing=True))

        if string := self._strict_string(forced):
            steps = yield from likeliest_steps(answer, string, self._room - len(answer) - LOOK_AHEAD, weights)
            if not self._trial:
                return Commit(steps)
            self._trial.value *= allowed_mass(steps)
            self._trial.choices += len(steps)
            return Provisional(steps)

        choice = yield from next_token()
        if upcoming and answer.cursor.fitting(forced + NULL) == len(forced + NULL):
            choice = self._open_trial(upcoming, choice, forced)
            if self._trial and self._has_lost(self._trial):
                return self._take_null(self._trial, None)
        step, odds = self._sample(choice), choice.odds()
        if weights.merged_openings and (other := self._better_opening(odds.mass)):
            return Rewind(len(answer) - 1, [other])
        if (trial := self._trial) and trial.count < len(answer):
            # Forbidden probability mass counts against the value. For a span, so does doubt about its start.
            if not trial.choices and 2 * len(choice.ids) < answer.model.n_vocab:
                trial.value *= odds.shares.get(step.token, 0.0) * weights.span
                trial.is_copied = True
            trial.value *= odds.mass
            trial.choices += 1
        return Provisional([step]) if trial else Commit([step])

    def review(self) -> Move | None:
        trial = self._trial
        assert trial is not None
        value = self._answer.outline.owner(trial.start)
        is_open = value is not None and value.kind == '"' and value.end is None
        claim = None
        if value and trial.is_copied:
            share = 1 - self._verdict(trial).shares[NULL]
            claim = Claim(self._content(value), self._weights.dispute * share)
            if not is_open and self._is_reused(value):
                trial.value *= self._weights.reuse
        if self._has_lost(trial, is_final=not is_open):
            return self._take_null(trial, claim)
        if is_open and trial.choices < self._weights.trial_choices:
            return None
        self._trial = None
        return Commit(verdict=self._verdict(trial))

    def _take_null(self, trial: _Trial, claim: Claim | None) -> Move:
        verdict, self._trial = self._verdict(trial, self._weights.forbidden_text)._replace(claim=claim), None
        return Rewind(trial.count, decided_steps(self._answer, trial.count, verdict, NULL))

    def _better_opening(self, mass: float) -> Step | None:
        """A likelier last step, if that one opened a container and little of what follows is allowed.

        After a lone `[` a model seldom writes a quote, since it knows the two as one token. If what it
        wants there is forbidden, `]` is left and wins, however unlikely it is.
        """
        answer, container = self._answer, self._answer.outline.current
        if not container or container.start != len(answer.text) - 1 or not container.is_container:
            return None
        last, piece = answer.steps[-1], answer.vocabulary.piece
        if last.odds is None:
            return None
        longer = tuple(piece(last.token) + bytes([byte]) for byte in b'"[{]}')
        rivals = {
            other: share for other, share in last.odds.shares.items() if piece(other).startswith(longer)
        }
        best = max(rivals, key=rivals.__getitem__, default=None)
        if best is None or rivals[best] <= last.odds.shares.get(last.token, 0.0) * mass:
            return None
        return replace(last, token=best)

    def _upcoming(self, forced: bytes) -> Upcoming | None:
        """The value that is about to be chosen, if whole values can be compared there."""
        answer, current = self._answer, self._answer.outline.current
        if self._trial or len(answer) + LOOK_AHEAD > self._room:
            return None
        if current and not current.is_container and self._was_chosen_in(current):
            return None
        upcoming = upcoming_value(answer.text, answer.outline, forced)
        if upcoming and answer.steps and (last := answer.steps[-1].verdict) and last.start == upcoming.start:
            return None  # The last token was a space, which already ruled out null.
        if upcoming is None or b" " in answer.cursor_at(upcoming.start).allowed_bytes():
            return None  # With flexible whitespace, the model has yet to lay the value out.
        return upcoming

    def _strict_string(self, forced: bytes) -> Value | None:
        """The string that has just been opened, if few characters can start it and it is no span."""
        answer, string = self._answer, self._answer.outline.current
        if not (string and string.kind == '"') or len(answer) + LOOK_AHEAD >= self._room:
            return None
        if self._was_chosen_in(string) or len(answer.cursor.allowed_bytes()) > _FEW_BYTES:
            return None
        exported = self._exported(bytes(answer.text) + forced)
        return string if len(exported.allowed_bytes()) <= _FEW_BYTES else None

    def _exported(self, text: bytes) -> Cursor:
        """In the grammar without a source. The spans of a short one are few, but no enum or format."""
        cursor = Cursor(self._answer.stage.grammar.program)
        cursor.accept_bytes(text)
        return cursor

    def _was_chosen_in(self, value: Value) -> bool:
        steps = self._answer.steps
        last = next((i for i in reversed(range(len(steps))) if steps[i].origin is not Origin.FORCED), -1)
        return self._answer.offsets[last + 1] > value.start + (value.kind == '"')

    def _options(self, upcoming: Upcoming, forced: bytes) -> list[bytes]:
        """Empty unless there are a few, and the text of each tells it from the others."""
        answer, start = self._answer, upcoming.start
        text, narrowed = bytes(answer.text) + forced, answer.cursor_at(start)
        options = [
            option
            for option in finite_options(self._exported(text[:start])) or ()
            if option.startswith(text[start:])
            and narrowed.fitting(option) == len(option)
            and answer.vocabulary.spell(option) is not None
        ]
        is_clear = len(options) > 1 and not any(a != b and a.startswith(b) for a in options for b in options)
        return options if is_clear else []

    def _open_trial(self, upcoming: Upcoming, choice: Choice, lead: bytes) -> Choice:
        """What is left of a choice once null is set aside."""
        answer = self._answer
        is_null = np.isin(choice.ids, answer.vocabulary.starting_with(lead + NULL[:1]))
        if upcoming.start != len(answer.text) + len(lead) or is_null.all() or not is_null.any():
            return choice
        others = choice.where(~is_null)
        opening = answer.cursor_at(upcoming.start).allowed_bytes().replace(NULL[:1], b"")
        place = upcoming.key, (opening if opening in OPENINGS else b"", NULL)
        null, value = float(choice.probabilities[is_null].sum()), float(others.probabilities.sum())
        self._trial = _Trial(len(answer), upcoming.start, place, null, value)
        return others

    def _verdict(self, trial: _Trial, stray: float = 0.0) -> Verdict:
        probabilities = {trial.place[1][0]: trial.value, NULL: trial.null}
        return Verdict(
            trial.start, self._scorer.shares(trial.place, probabilities, stray), {NULL: trial.null}
        )

    def _has_lost(self, trial: _Trial, *, is_final: bool = False) -> bool:
        is_unseen = self._has_spans and trial.place[1][0] == b'"' and not trial.choices and not is_final
        return self._verdict(trial).shares[NULL] > (self._weights.sure_of_null if is_unseen else 0.5)

    def _is_reused(self, value: Value) -> bool:
        text, parent = self._answer.text, value.parent
        if parent is None or parent.kind != "{" or value.end is None:
            return False
        others = (m for m in parent.members if m.kind == '"' and m.start < value.start)
        return any(self._content(value) in text[other.start : other.end] for other in others)

    def _content(self, string: Value) -> bytes:
        return bytes(self._answer.text[string.start + 1 : string.end and string.end - 1])
