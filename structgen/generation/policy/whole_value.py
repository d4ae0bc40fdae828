"""The next steps of an answer where the grammar leaves a choice.

A sampler chooses token by token. Greedy choice goes by whole values where it can: a few options are
weighed all at once, and an open value is written on trial against null.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from structgen.compiler import CompiledGrammar
from structgen.generation.backends.local.scheduler import Meter, Steps
from structgen.generation.decode.answer import (
    OPENINGS,
    Answer,
    Choice,
    Claim,
    Origin,
    Step,
    Verdict,
    joint_fit,
)
from structgen.generation.decode.drafts import Drafter
from structgen.generation.decode.fast_forward import decided_steps
from structgen.generation.decode.options import NULL, Upcoming, finite_options, upcoming_value
from structgen.generation.decode.outline import Value
from structgen.generation.policy.format_search import likeliest_steps
from structgen.generation.policy.scorer import LOOK_AHEAD, Place, Weigher, option_probabilities
from structgen.generation.request import Request
from structgen.matching import Cursor

_TRIAL_CHOICES = 8
"""After so many choices inside an open value, null is no longer in question."""
_FEW_BYTES = 32
"""A string that can start with no more than these has a strict form."""
_COPIED = 4.0
"""Makes up for the many doubts that a span is charged with, and null is not."""
_REUSE = 0.05
"""How much less likely a span is if another field of the same object has it already."""
_STRAY_OPTION = 0.3
"""A model that wants a value which is no option has most often found the fact, in other words."""
_STRAY_TEXT = 0.1
"""One that wants to write what it cannot copy has most often made it up. This only lowers confidence."""
_SURE_OF_NULL = 0.9
"""Below this share, the best span is looked at even so, as null's confidence depends on it."""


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


class Chooser:
    def __init__(self, answer: Answer, request: Request, meter: Meter, room: int, weigher: Weigher) -> None:
        self._answer, self._meter, self._room, self._weigher = answer, meter, room, weigher
        # Guessing and weighing take tokens back, which costs a recurrent model its whole prompt. They also
        # change the batches, and so the last bits of the logits, which a seeded sampler would show.
        self._looks_ahead = request.options.sampler.is_greedy and not answer.model.is_recurrent
        self._weighs = self._looks_ahead and answer.is_json and request.options.calibrate
        self._has_spans = isinstance(request.grammar, CompiledGrammar) and bool(request.grammar.verbatim)
        self._drafter = Drafter(answer, request)
        self._trial: _Trial | None = None

    @property
    def is_on_trial(self) -> bool:
        return self._trial is not None

    def drop_trial(self) -> None:
        self._trial = None

    def choose(self, held: list[int], *, may_try: bool) -> Steps[list[Step]]:
        """`held` are forced tokens that were held back. Call `judge` once the steps have been taken."""
        answer, forced = self._answer, self._answer.cursor.forced_bytes()
        upcoming = self._upcoming(forced)
        if upcoming and (options := self._options(upcoming, forced)):
            probabilities = yield from option_probabilities(answer, upcoming.start, options)
            shares = self._weigher.shares((upcoming.key, tuple(options)), probabilities, stray=_STRAY_OPTION)
            return self._decide(Verdict(upcoming.start, shares), max(shares, key=shares.__getitem__))

        if may_try and (string := self._strict_string(forced)):
            steps = yield from likeliest_steps(answer, string, self._room - len(answer) - LOOK_AHEAD)
            if self._trial:  # What the model wanted and the grammar forbade speaks against the value.
                self._trial.value *= joint_fit(steps)
                self._trial.choices += len(steps)
            return steps

        guesses = self._drafter.guesses(held, self._room - len(answer)) if self._may_guess() else []
        choice = answer.choice((yield from answer.logits(answer.tokens, guesses)))
        if upcoming and may_try and answer.cursor.fitting(forced + NULL) == len(forced + NULL):
            choice = self._open_trial(upcoming, choice, forced)
            if self._trial and self._has_lost(self._trial):
                verdict, self._trial = self._verdict(self._trial, _STRAY_TEXT), None
                return self._decide(verdict, NULL)
        odds, token = choice.odds(), answer.sampler.select(choice.ids, choice.logits)
        if self._weighs and may_try and (other := self._better_opening(odds.fit)):
            answer.rewind(len(answer) - 1)
            return [other]
        if (trial := self._trial) and trial.count < len(answer):
            # What the model wanted and the grammar forbade speaks against the value. Where it has to be
            # copied, so does doubt about where it starts.
            if not trial.choices and 2 * len(choice.ids) < answer.model.n_vocab:
                trial.value *= odds.shares.get(token, 0.0) * _COPIED
                trial.is_copied = True
            trial.value *= odds.fit
            trial.choices += 1
        return [Step(token, Origin.CHOSEN, odds)]

    def judge(self) -> None:
        """End the trial, if there is one and its outcome is clear."""
        answer, trial = self._answer, self._trial
        if trial is None:
            return
        value = answer.outline.owner(trial.start)
        is_open = value is not None and value.kind == '"' and value.end is None
        claim = None
        if value and trial.is_copied:
            claim = Claim(self._content(value), 1 - self._verdict(trial).shares[NULL])
            if not is_open and self._is_reused(value):
                trial.value *= _REUSE
        if self._has_lost(trial, is_final=not is_open):
            answer.rewind(trial.count)
            for step in self._decide(self._verdict(trial, _STRAY_TEXT)._replace(claim=claim), NULL):
                answer.push(step)
        elif is_open and trial.choices < _TRIAL_CHOICES:
            return
        else:
            answer.steps[trial.count] = replace(answer.steps[trial.count], verdict=self._verdict(trial))
        self._trial = None

    def _better_opening(self, fit: float) -> Step | None:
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
        if best is None or rivals[best] <= last.odds.shares.get(last.token, 0.0) * fit:
            return None
        return replace(last, token=best)

    def _may_guess(self) -> bool:
        return self._looks_ahead and self._meter.is_alone and not self._answer.has_logits(self._answer.tokens)

    def _upcoming(self, forced: bytes) -> Upcoming | None:
        """The value that is about to be chosen, if it is to be weighed."""
        answer, current = self._answer, self._answer.outline.current
        if not self._weighs or self._trial or len(answer) + LOOK_AHEAD > self._room:
            return None
        if current and not current.is_container and self._was_chosen_in(current):
            return None
        upcoming = upcoming_value(answer.text, answer.outline, forced)
        if upcoming and answer.steps and (last := answer.steps[-1].verdict) and last.start == upcoming.start:
            return None  # A lone space has settled it for a number.
        if upcoming is None or b" " in answer.cursor_at(upcoming.start).allowed_bytes():
            return None  # With flexible whitespace, the model has yet to lay the value out.
        return upcoming

    def _strict_string(self, forced: bytes) -> Value | None:
        """The string that has just been opened, if few characters can start it and it is no span."""
        answer, string = self._answer, self._answer.outline.current
        if not (self._weighs and string and string.kind == '"') or len(answer) + LOOK_AHEAD >= self._room:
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

    def _decide(self, verdict: Verdict, winner: bytes) -> list[Step]:
        answer = self._answer
        text = (bytes(answer.text) + answer.cursor.forced_bytes())[: verdict.start] + winner
        return decided_steps(answer, text[len(answer.text) :], verdict)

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
        return Verdict(trial.start, self._weigher.shares(trial.place, probabilities, stray=stray))

    def _has_lost(self, trial: _Trial, *, is_final: bool = False) -> bool:
        is_unseen = self._has_spans and trial.place[1][0] == b'"' and not trial.choices and not is_final
        return self._verdict(trial).shares[NULL] > (_SURE_OF_NULL if is_unseen else 0.5)

    def _is_reused(self, value: Value) -> bool:
        text, parent = self._answer.text, value.parent
        if parent is None or parent.kind != "{" or value.end is None:
            return False
        others = (m for m in parent.members if m.kind == '"' and m.start < value.start)
        return any(self._content(value) in text[other.start : other.end] for other in others)

    def _content(self, string: Value) -> bytes:
        return bytes(self._answer.text[string.start + 1 : string.end and string.end - 1])
