"""The greedy policy, which compares whole values.

Token by token, `null` competes with a quote that all strings share, an option wins by its first token, and
a span ends at the first word where stopping looks best. So what happens at a value depends on its field:

| Field | Chosen by |
|---|---|
| An enum or a boolean | `option_search` |
| A verbatim string | `span_search` |
| Adjacent lists of those | `name_lists` |
| A number, or a string with a format or pattern | Tokens, provisionally, until the model wants `free_text` |
| Any other | Tokens, once null has lost |
"""

from __future__ import annotations

import json
import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from structgen.compiler import CompiledGrammar, Field, Option, Variant
from structgen.generation.decode.answer import OPENINGS, Answer, Choice, Origin, Step, Verdict
from structgen.generation.decode.fast_forward import decided_steps
from structgen.generation.decode.moves import Commit, Move, Provisional, Rewind
from structgen.generation.decode.needs import Steps
from structgen.generation.decode.options import NULL, Upcoming, upcoming_value
from structgen.generation.decode.outline import Value
from structgen.generation.grounding.spans import spans_of
from structgen.generation.policy.free_text import free_text, meant_options, meant_values
from structgen.generation.policy.lookahead import Lookahead
from structgen.generation.policy.name_lists import NameLists, adjacent_lists
from structgen.generation.policy.option_search import option_probabilities
from structgen.generation.policy.per_token import TokenPolicy
from structgen.generation.policy.resemblance import Resemblance
from structgen.generation.policy.scorer import Scorer, normalised
from structgen.generation.policy.span_search import Copier, likeliest_spans, located
from structgen.generation.policy.weights import CONFIDENT
from structgen.generation.request import Request, separators

_LOOK_AHEAD = 12
"""With less room than this in the context, values are not compared."""
_UNWANTED = 0.05
"""If all options together have less probability, the model wants something else."""
_SPAN_RIVALS = 5


class WholeValuePolicy(TokenPolicy):
    def __init__(self, answer: Answer, room: int, scorer: Scorer, request: Request) -> None:
        super().__init__(answer)
        assert isinstance(request.grammar, CompiledGrammar)
        self._grammar, self._options = request.grammar, request.options
        self._room, self._scorer, self._weights = room, scorer, scorer.weights
        self._watched: Upcoming | None = None
        """The provisional value."""
        self._decided = -1
        """The start of the last value that was decided on, if only against null."""
        self._whole = -1
        """The start of the last value that was decided on whole."""

    def reset(self) -> None:
        self._watched, self._decided, self._whole = None, -1, -1

    def choose(self, next_token: Callable[[], Steps[Choice]], *, is_closing: bool) -> Steps[Move]:
        answer, current = self._answer, self._answer.outline.current
        if is_closing:
            return (yield from super().choose(next_token, is_closing=True))
        if current and current.is_number and current.start == self._whole:
            return self._end_number((yield from next_token()))
        if upcoming := self._upcoming():
            if steps := (yield from self._compare(upcoming, next_token)):
                return Commit(steps)
            if self._weights.free_text and _have_form(self._variants(upcoming)):
                self._watched = upcoming
        choice, verdict = (yield from next_token()), None
        if self._watched and choice.probabilities.sum() < 0.5:
            return (yield from self._read(self._watched, choice))
        if upcoming and self._additions(upcoming, [NULL]):
            choice, verdict = self._against_null(upcoming, choice)
            if verdict and verdict.shares[NULL] > 0.5:
                self._watched = None
                return Commit(self._steps(verdict, NULL))
        step = replace(self._sample(choice), verdict=verdict)
        if other := self._better_opening(choice):
            return Rewind(len(answer) - 1, [other])
        return Provisional([step]) if self._watched else Commit([step])

    def review(self) -> Move | None:
        assert self._watched is not None
        start, values = self._watched.start, self._answer.outline.values
        value = next((value for value in reversed(values) if value.start <= start), None)
        if value is None or value.start < start or value.end is None:
            return None
        self._watched = None
        return Commit()

    def _upcoming(self) -> Upcoming | None:
        """The value that is about to be chosen, if whole values can be compared there."""
        answer, current = self._answer, self._answer.outline.current
        if self._watched or len(answer) + _LOOK_AHEAD > self._room:
            return None
        if current and not current.is_container and self._was_chosen_in(current):
            return None
        upcoming = upcoming_value(answer.text, answer.outline, answer.cursor.forced_bytes())
        if upcoming is None or upcoming.start == self._decided:
            return None
        # With flexible whitespace, the model has yet to lay the value out.
        return None if b" " in answer.cursor_at(upcoming.start).allowed_bytes() else upcoming

    def _was_chosen_in(self, value: Value) -> bool:
        steps = self._answer.steps
        last = next((i for i in reversed(range(len(steps))) if steps[i].origin is not Origin.FORCED), -1)
        return self._answer.offsets[last + 1] > value.start + (value.kind == '"')

    def _variants(self, upcoming: Upcoming) -> list[Variant]:
        fields = self._grammar.fields.at(upcoming.pointer)
        return [variant for field in fields for variant in field.variants if variant.kind != "null"]

    def _compare(self, upcoming: Upcoming, next_token: Callable[[], Steps[Choice]]) -> Steps[list[Step]]:
        """The steps that write the best value, or none if the field's values cannot be listed."""
        if not (variants := self._variants(upcoming)):
            return []
        field = variants[0].field
        if all(variant.options for variant in variants):
            return (yield from self._choose_option(upcoming, field, variants))
        if all(variant.verbatim for variant in variants):
            yield from next_token()  # For the draft tokens that go with it.
            return (yield from self._choose_span(upcoming, field))
        is_ahead = upcoming.start >= len(self._answer.text) and not self._scorer.is_measuring
        if self._weights.name_lists and is_ahead and (lists := adjacent_lists(field)):
            filler = NameLists(
                self._answer, self._room, self._scorer, upcoming.start, separators(self._grammar)
            )
            return (yield from filler.steps(lists))
        return []

    def _choose_option(self, upcoming: Upcoming, field: Field, variants: list[Variant]) -> Steps[list[Step]]:
        answer, scorer = self._answer, self._scorer
        listed = {self._text(option): option for variant in variants for option in variant.options}
        texts = self._additions(upcoming, [*listed, NULL])
        if len(texts) < 2:
            return []
        place, options = (field.pointer, tuple(texts)), {text: listed[text] for text in texts if text != NULL}
        factors, ahead = scorer.factors(place, options), Lookahead(answer, self._room)
        score = partial(scorer.shares, place, factors=factors, stray=self._weights.forbidden_option)
        raw = yield from option_probabilities(ahead, texts, None if scorer.is_measuring else score)
        shares, mass = score(raw), sum(raw.values())
        if mass < _UNWANTED and self._weights.free_text and not scorer.is_measuring:
            text, probability = yield from free_text(answer, upcoming.start, self._room)
            if meant := meant_options(text, options | {NULL: Option(None)} if NULL in texts else options):
                scores = {each: raw[each] + (each in meant) * probability / len(meant) for each in raw}
                shares, mass = normalised(scores), mass + probability
        verdict = Verdict(upcoming.start, shares, raw, min(1.0, 2 * mass))
        return self._steps(verdict, max(shares, key=shares.__getitem__))

    def _choose_span(self, upcoming: Upcoming, field: Field) -> Steps[list[Step]]:
        answer, scorer, weights = self._answer, self._scorer, self._weights
        leads, ahead = self._additions(upcoming, [b'"', NULL]), Lookahead(answer, self._room)
        if b'"' not in leads:
            return []
        place, hints = (field.pointer, (b'"', NULL)), scorer.hints(field.pointer)
        yield from answer.evaluate(path for lead in leads.values() for path in ahead.missing(lead, len(lead)))
        null = ahead.estimate(leads[NULL]).known if NULL in leads else 0.0
        factors = scorer.factors(place, {})
        factors[b'"'] *= weights.span

        def null_share(mass: float) -> float:
            return scorer.shares(place, {b'"': mass, NULL: null}, factors)[NULL] if NULL in leads else 0.0

        def as_null(share: float) -> list[Step]:
            return self._steps(Verdict(upcoming.start, {b'"': 1 - share, NULL: share}, {NULL: null}), NULL)

        hope = max((1.0, *(factor for text, factor in hints.items() if text != NULL)))
        quote = ahead.estimate(leads[b'"']).known if leads[b'"'] else 1.0
        if (share := null_share(quote * hope)) > 0.9:
            return as_null(share)
        yield from answer.evaluate(ahead.missing(leads[b'"']))
        cursor, spans = answer.cursor_at(upcoming.start), spans_of(scorer.source)
        cursor.accept_bytes(b'"')
        copier = Copier(ahead, leads[b'"'], cursor, spans)
        starts = copier.starts()
        if (share := null_share(max(starts.values(), default=0.0) * hope)) > 0.5:
            return as_null(share)
        examples = self._options.examples
        resemblance = Resemblance(self._grammar, examples, field.pointer, scorer.source, weights.resemblance)
        hinted = located(spans, (text for text, factor in hints.items() if factor > 1))
        found = yield from likeliest_spans(copier, starts, resemblance, hinted)
        raw = {span.value: probability for span, (probability, _) in found.items()}
        if not raw:
            return []
        kept = {text: probability * hints.get(text, 1.0) for text, probability in raw.items()}
        scores = dict(kept)
        if max(raw.values()) < CONFIDENT:
            top = max(gain for _, gain in found.values())
            gains = {span.value: gain for span, (_, gain) in sorted(found.items(), key=lambda s: s[1][1])}
            kept = {text: p * (weights.reuse if self._is_used_up(text) else 1) for text, p in kept.items()}
            scores = {text: probability * math.exp(gains[text] - top) for text, probability in kept.items()}
        if (share := null_share(sum(kept.values()))) > 0.5:
            return as_null(share)
        ranked = sorted(normalised(scores).items(), key=lambda item: item[1], reverse=True)[:_SPAN_RIVALS]
        shares = {text: (1 - share) * part for text, part in ranked} | ({NULL: share} if null else {})
        support = min(1.0, 2 * sum(raw.values()) / max(quote, 1e-9))
        return self._steps(Verdict(upcoming.start, shares, raw | {NULL: null}, support), ranked[0][0])

    def _is_used_up(self, value: bytes) -> bool:
        """Whether the values before it in its object or list hold every mention of it."""
        text, parent = self._answer.text, self._answer.outline.current
        parent = parent if parent is None or parent.is_container else parent.parent
        others = [
            text[m.start : m.end] for m in (parent.members if parent else ()) if m.kind == '"' and m.end
        ]
        uses = sum(value[1:-1] in other for other in others)
        return uses > 0 and uses >= len(spans_of(self._scorer.source).mentions(json.loads(value)))

    def _against_null(self, upcoming: Upcoming, choice: Choice) -> tuple[Choice, Verdict | None]:
        """What is left of a choice once null is set aside, and the shares of the two."""
        answer, scorer, lead = self._answer, self._scorer, self._additions(upcoming, [NULL])[NULL]
        is_null = np.isin(choice.ids, answer.vocabulary.starting_with(lead[: 1 - len(NULL)]))
        if is_null.all() or not is_null.any():
            return choice, None
        opening = answer.cursor_at(upcoming.start).allowed_bytes().replace(NULL[:1], b"")
        opening = opening if opening in OPENINGS else b""
        field = next(iter(self._grammar.fields.at(upcoming.pointer)), None)
        place = field.pointer if field else upcoming.pointer, (opening, NULL)
        null, others = float(choice.probabilities[is_null].sum()), choice.where(~is_null)
        raw = {opening: float(others.probabilities.sum()), NULL: null}
        self._decided = upcoming.start  # A lone space rules out null, and leaves the value still to come.
        return others, Verdict(
            upcoming.start, scorer.shares(place, raw, scorer.factors(place, {})), {NULL: null}
        )

    def _read(self, upcoming: Upcoming, choice: Choice) -> Steps[Move]:
        """Replace the provisional value by what the model means, or else by null, or else go on in doubt."""
        answer = self._answer
        text, probability = yield from free_text(answer, upcoming.start, self._room)
        is_numeric = any(v.kind != "string" or v.format == "decimal" for v in self._variants(upcoming))
        cursor = answer.cursor_at(upcoming.start)
        meant = meant_values(text, cursor, is_numeric=is_numeric, locale=self._options.locale)
        self._watched, self._decided, self._whole = None, upcoming.start, upcoming.start
        if not meant and cursor.fitting(NULL) < len(NULL):
            doubt = Verdict(upcoming.start, {}, {}, float(choice.probabilities.sum()))
            return Commit([replace(self._sample(choice), verdict=doubt)])
        count = bisect_right(answer.offsets, upcoming.start) - 1
        shares = dict.fromkeys(meant or [NULL], 1 / max(1, len(meant)))
        verdict = Verdict(upcoming.start, shares, {}, probability if meant else 1 - probability)
        return Rewind(count, self._steps(verdict, next(iter(shares)), count))

    def _end_number(self, choice: Choice) -> Move:
        """The model wanted no more digits, so its liking for one over a comma means nothing."""
        starts = (self._answer.vocabulary.starting_with(bytes([byte])) for byte in b"0123456789.eE")
        ends = ~np.isin(choice.ids, np.concatenate(list(starts)))
        return Commit(
            [replace(self._sample(choice.where(ends)), odds=None) if ends.any() else self._sample(choice)]
        )

    def _better_opening(self, choice: Choice) -> Step | None:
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
        rivals = {t: share for t, share in last.odds.shares.items() if piece(t).startswith(longer)}
        best = max(rivals, key=rivals.__getitem__, default=None)
        if best is None or rivals[best] <= last.odds.shares.get(last.token, 0.0) * choice.probabilities.sum():
            return None
        self._watched = None
        return replace(last, token=best)

    def _additions(self, upcoming: Upcoming, values: Iterable[bytes]) -> dict[bytes, bytes]:
        """For those of the values that are still possible, the text that each adds to the answer."""
        answer, size = self._answer, len(self._answer.text)
        lead, written = (
            answer.cursor.forced_bytes()[: max(0, upcoming.start - size)],
            answer.text[upcoming.start :],
        )
        texts = {value: lead + value[len(written) :] for value in values if value.startswith(written)}
        spell, fitting = answer.vocabulary.spell, answer.cursor.fitting
        return {
            value: text
            for value, text in texts.items()
            if fitting(text) == len(text) and spell(text) is not None
        }

    def _text(self, option: Option) -> bytes:
        text = json.dumps(option.value, ensure_ascii=False, separators=separators(self._grammar))
        return text.encode(errors="surrogatepass")

    def _steps(self, verdict: Verdict, winner: bytes, count: int | None = None) -> list[Step]:
        answer = self._answer
        count = len(answer) if count is None else count
        self._decided = self._whole = verdict.start
        before = (bytes(answer.text) + answer.cursor.forced_bytes())[: verdict.start]
        return decided_steps(answer, count, (before + winner)[answer.offsets[count] :], [verdict])


def _have_form(variants: list[Variant]) -> bool:
    """Whether all are numbers, or strings with a format or a pattern."""
    return bool(variants) and all(
        each.kind in ("integer", "number") or bool(each.format or "pattern" in each.bounds)
        for each in variants
    )
