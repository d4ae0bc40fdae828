"""The greedy policy, which compares whole values.

Token by token, `null` competes with a quote that all strings share, an option wins by its first token, and
a span ends at the first word where stopping looks best. So what happens at a value depends on its field:

| Field | Chosen by |
|---|---|
| An enum or a boolean | `option_search` |
| A verbatim string | `spans.choice` |
| A list with hints from a tuned folder | `hinted_lists` |
| Adjacent lists of spans | `spans.name_lists` |
| A number, or a string with a format or pattern | Tokens, provisionally, until the model wants `free_text` |
| Any other | Tokens, once null has lost |
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from structgen.compiler import CompiledGrammar
from structgen.generation.decode.answer import OPENINGS, Answer, Choice, Origin, Step, Verdict
from structgen.generation.decode.moves import Commit, Move, Provisional, Rewind
from structgen.generation.decode.needs import Steps
from structgen.generation.decode.options import NULL, upcoming_value
from structgen.generation.decode.outline import Value
from structgen.generation.policy.free_text import free_text, meant_values, spelt_values
from structgen.generation.policy.hinted_lists import choose_items
from structgen.generation.policy.option_search import choose_option
from structgen.generation.policy.per_token import TokenPolicy
from structgen.generation.policy.scorer import Scorer
from structgen.generation.policy.site import Site
from structgen.generation.policy.spans.choice import choose_span
from structgen.generation.policy.spans.name_lists import NameLists, adjacent_lists
from structgen.generation.request import Request

_LOOK_AHEAD = 12
"""With less room than this in the context, values are not compared."""


class WholeValuePolicy(TokenPolicy):
    def __init__(self, answer: Answer, room: int, scorer: Scorer, request: Request) -> None:
        super().__init__(answer)
        assert isinstance(request.grammar, CompiledGrammar)
        self._grammar, self._options, self._room, self._scorer = (
            request.grammar,
            request.options,
            room,
            scorer,
        )
        self._provisional: Site | None = None
        self._visited = -1
        """The start of the last value that has had its turn."""
        self._whole = -1
        """The start of the last value that was written in one move."""

    def reset(self) -> None:
        self._provisional, self._visited, self._whole = None, -1, -1

    def choose(self, next_token: Callable[[], Steps[Choice]], *, is_closing: bool) -> Steps[Move]:
        answer, current = self._answer, self._answer.outline.current
        if is_closing:
            return (yield from super().choose(next_token, is_closing=True))
        if current and current.is_number and current.start == self._whole:
            return Commit([self._after_number((yield from next_token()))])
        if site := self._site():
            if steps := (yield from self._compare(site, next_token)):
                self._visited = self._whole = site.start
                return Commit(steps)
            self._provisional = site if self._scorer.weights.free_text and _has_form(site) else None
        choice, verdict = (yield from next_token()), None
        if other := self._better_opening(choice):
            self._provisional = None
            return Rewind(len(answer) - 1, [other])
        if self._provisional and choice.probabilities.sum() < 0.5:
            return (yield from self._read(self._provisional, choice))
        if site and site.additions([NULL]):
            choice, verdict = self._against_null(site, choice)
            if verdict and verdict.shares[NULL] > 0.5:
                self._provisional = None
                return Commit(site.steps(NULL, verdict))
        steps = [self._sample(choice, verdict)]
        return Provisional(steps) if self._provisional else Commit(steps)

    def review(self) -> Move | None:
        assert self._provisional is not None
        start, values = self._provisional.start, self._answer.outline.values
        value = next((value for value in reversed(values) if value.start <= start), None)
        if len(self._answer.text) <= start or (value and value.start == start and value.end is None):
            return None
        self._provisional = None
        return Commit()

    def _site(self) -> Site | None:
        """The value that is about to be chosen, if whole values can be compared there."""
        answer, current = self._answer, self._answer.outline.current
        if self._provisional or len(answer) + _LOOK_AHEAD > self._room:
            return None
        if current and not current.is_container and self._was_chosen_in(current):
            return None
        upcoming = upcoming_value(answer.text, answer.outline, answer.cursor.forced_bytes())
        if upcoming is None or upcoming.start == self._visited:
            return None
        site = Site(answer, self._grammar, self._options, self._room, upcoming.start, upcoming.pointer)
        # With flexible whitespace, the model has yet to lay the value out.
        return None if b" " in site.cursor().allowed_bytes() else site

    def _was_chosen_in(self, value: Value) -> bool:
        steps = self._answer.steps
        last = next((i for i in reversed(range(len(steps))) if steps[i].origin is not Origin.FORCED), -1)
        return self._answer.offsets[last + 1] > value.start + (value.kind == '"')

    def _compare(self, site: Site, next_token: Callable[[], Steps[Choice]]) -> Steps[list[Step]]:
        """The steps that write the best value, or none if the field's values cannot be listed."""
        scorer = self._scorer
        if site.field is None or site.is_optional:
            return []
        if all(variant.options for variant in site.variants):
            return (yield from choose_option(site, scorer))
        if all(variant.verbatim for variant in site.variants):
            yield from next_token()  # For the draft tokens that go with it.
            return (yield from choose_span(site, scorer))
        is_ahead = site.start >= len(self._answer.text) and not scorer.is_measuring
        if is_ahead and site.variants[0].items and scorer.has_hints(f"{site.pattern}/*"):
            return (yield from choose_items(site, scorer))
        if scorer.weights.name_lists and is_ahead and (lists := adjacent_lists(site.field)):
            return (yield from NameLists(site, scorer).steps(lists))
        return []

    def _against_null(self, site: Site, choice: Choice) -> tuple[Choice, Verdict | None]:
        """What is left of a choice once null is set aside, and the shares of the two."""
        is_null = np.isin(choice.ids, self._answer.vocabulary.starting_with(site.lead + NULL[:1]))
        if is_null.all() or not is_null.any():
            return choice, None
        opening = site.cursor().allowed_bytes().replace(NULL[:1], b"")
        opening = opening if opening in OPENINGS else b""
        null, others = float(choice.probabilities[is_null].sum()), choice.where(~is_null)
        place, raw = (site.pattern, (opening, NULL)), {opening: float(others.probabilities.sum()), NULL: null}
        shares = self._scorer.shares(place, raw, self._scorer.factors(place, {}))
        self._visited = site.start  # A lone space rules out null, and leaves the value still to come.
        return others, Verdict(site.start, shares, {NULL: null})

    def _read(self, site: Site, choice: Choice) -> Steps[Move]:
        """Replace the provisional value by what the model means.

        Failing that, by null, or a value that the source spells, or the next token: all with low confidence.
        """
        text, probability = yield from free_text(site)
        meant, support = meant_values(text, site), float(choice.probabilities.sum())
        self._provisional, self._visited, self._whole = None, site.start, site.start
        count = bisect_right(self._answer.offsets, site.start) - 1
        if meant:
            support = min(1.0, support + probability)
        elif site.cursor().fitting(NULL) == len(NULL):
            meant = [NULL]
        elif site.is_optional or not (meant := spelt_values(self._scorer.source, site)):
            first, *rest = self._answer.steps[count:] or [self._sample(choice)]
            return Rewind(count, [replace(first, verdict=Verdict(site.start, {}, {}, support)), *rest])
        verdict = Verdict(site.start, dict.fromkeys(meant, 1 / len(meant)), {}, support)
        return Rewind(count, site.steps(meant[0], verdict, count=count))

    def _after_number(self, choice: Choice) -> Step:
        """The number is decided, so the model's liking for one more digit over a comma means nothing."""
        starts = (self._answer.vocabulary.starting_with(bytes([byte])) for byte in b"0123456789.eE")
        ends = ~np.isin(choice.ids, np.concatenate(list(starts)))
        return replace(self._sample(choice.where(ends)), odds=None) if ends.any() else self._sample(choice)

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
        return replace(last, token=best)


def _has_form(site: Site) -> bool:
    """Whether only numbers, or strings with a format or a pattern, may stand there."""
    return bool(site.variants) and all(
        each.kind in ("integer", "number") or each.format or "pattern" in each.bounds
        for each in site.variants
    )
