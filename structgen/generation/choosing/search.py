"""One best-first search over a slot's candidates, which evaluates tokens where the choice depends on them.

Each round scores all candidates by what is known. Those that wait behind the same unevaluated token form a
group, and the best of each group with a fair share of the softmax is evaluated to its end.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from structgen.generation.choosing import candidates as suggest
from structgen.generation.choosing.estimates import Estimates
from structgen.generation.choosing.features.layout import layout_of
from structgen.generation.choosing.features.model import ModelFeatures, log
from structgen.generation.choosing.lookahead import TINY, Lookahead, Path
from structgen.generation.choosing.position import Position
from structgen.generation.choosing.scorer import Scorer, softmax
from structgen.generation.choosing.siblings import Siblings
from structgen.generation.choosing.slot import Candidate, Column, Evidence, Indices, Kind, Slot
from structgen.generation.decode.answer import REST
from structgen.generation.decode.needs import Steps
from structgen.generation.grounding.mentions import mentions_of

_WORTH_READING = 0.12
"""The share of the softmax from which a group is evaluated."""
_WORTH_OPENING = 0.003
"""The probability of a value from which its first word is looked at."""
_RIVAL_TOKENS = 24
"""The budget of a slot for candidates that neither the scores nor the model favour."""
_MOST_ROUNDS = 16
_MOST_MENTIONS = 32


class Guess(NamedTuple):
    candidate: Candidate
    probability: float


class _Scored(NamedTuple):
    meant: dict[bytes, float]
    evidence: Evidence
    shares: Column


class Search:
    def __init__(
        self,
        position: Position,
        slot: Slot,
        ahead: Lookahead,
        scorer: Scorer,
        blank: Mapping[bytes, float] | None = None,
        siblings: Siblings | None = None,
        drafts: Callable[[Search, Collection[Path]], Iterable[Path]] = lambda *_: (),
    ) -> None:
        """`drafts` is given this search and what is to be evaluated, and adds to that."""
        self._position, self._slot, self._ahead, self._scorer = position, slot, ahead, scorer
        self._blank, self._siblings, self._drafts = blank or {}, siblings, drafts
        self.candidates: list[Candidate] = []
        self.meant: dict[bytes, float] = {}
        """The probability of forbidden text that means a candidate, by that candidate's text."""
        self._spans: suggest.SpanSuggester | None = None
        self._latest: _Scored | None = None

    def suggest(self, locale: str | None) -> Steps[None]:
        yield from self._evaluate([()])
        yield from self._read(b"")
        self._ahead.take_lead_as_given()
        for opening in suggest.openings(self._position):
            yield from self._open(opening)
        self.list_candidates(locale)

    def list_candidates(self, locale: str | None) -> None:
        position, slot = self._position, self._slot
        self.candidates = [*suggest.listed(position), suggest.rest(position)]
        *found, rest = self.candidates
        if any(map(suggest.is_text, position.variants)):
            self._spans = suggest.SpanSuggester(position, slot.source, self._rank, self._scorer.longest(slot))
            found += self._spans.first()
        if any(map(suggest.reading_kind, position.variants)):
            found += suggest.readings(position, slot.source, locale, self._rank)
        self.replace([*found, rest])

    def replace(self, candidates: list[Candidate]) -> None:
        self.candidates, self._latest = candidates, None
        self._feature_scores = self._scorer.feature_scores(self._slot, candidates)
        self._weigh = self._scorer.weigher(self._slot, candidates)
        self._model_features = ModelFeatures(self._slot, candidates)
        self._estimates = Estimates(self._position, self._ahead, candidates[:-1])
        self._constants = np.array([self._constant_evidence(each) for each in candidates]).T

    def admit(self, text: bytes | None, locale: str | None) -> Steps[None]:
        """Make a candidate of an allowed value that the model wants. None is one that is too long."""
        *listed, rest = self.candidates
        if text is None:
            self.replace([*listed, rest._replace(kind="open")])
        elif spans := mentions_of(self._slot.source, json.loads(text), locale)[:_MOST_MENTIONS]:
            kind: Kind = "span" if any(map(suggest.is_text, self._position.variants)) else "reading"
            self.replace([*listed, *(Candidate(kind, text, span) for span in spans), rest])
            yield from self.run()

    def run(self, *, is_exhaustive: bool = False) -> Steps[None]:
        """An exhaustive search reads every option to its end."""
        budget = _RIVAL_TOKENS
        for _ in range(_MOST_ROUNDS):
            if self._spans and (longer := self._spans.longer(self._is_copied)):
                self.replace([*self.candidates[:-1], *longer, self.candidates[-1]])
            paths: set[Path] = set()
            texts = self._estimates.most_open(_WORTH_READING)
            for worth, index in self._worth_reading(texts, self.shares()):
                missing = set(self._estimates.missing(texts[index])) - paths
                if worth >= 1 or len(missing) <= budget:
                    budget -= len(missing) * (worth < 1)
                    paths |= missing
            if is_exhaustive:
                listed = (text for text, each in zip(texts, self.candidates, strict=False) if not each.span)
                paths.update(*map(self._estimates.missing, listed))
            if not paths:
                return
            yield from self._evaluate(paths)
            self._estimates.update()
            self._latest = None

    def shares(self) -> Column:
        return self._scored().shares

    def favourite(self) -> Guess:
        """The best candidate that can be chosen, with the share of all mentions of its value."""
        shares = self.shares()
        if self.candidates[-1].kind == "other" and len(shares) > 1:
            shares = shares[:-1]
        best = self.candidates[shares.argmax()]
        same = [each.text == best.text for each in self.candidates[: len(shares)]]
        return Guess(best, shares[same].sum() / (shares.sum() + TINY))

    def evidence(self) -> Evidence:
        return self._scored().evidence

    def _scored(self) -> _Scored:
        if self._latest is None or self._latest.meant != self.meant:
            evidence = self._evidence()
            scores = self._feature_scores + self._weigh(self._model_features.of(evidence))
            self._latest = _Scored(dict(self.meant), evidence, softmax(scores))
        return self._latest

    def _evidence(self) -> Evidence:
        estimates = self._estimates
        of_texts = estimates.probabilities(has_open_value=self.candidates[-1].kind == "open")
        own = estimates.by_candidate(of_texts)
        unread = (estimates.unread + (estimates.open > 0))[estimates.own]
        if self.meant:
            own += [self.meant.get(each.text, 0.0) for each in self.candidates[:-1]]
        rest = 1 - of_texts.sum() - sum(self.meant.values())
        return Evidence(np.append(own, rest).clip(0, 1), np.append(unread, 0.0), *self._constants)

    def _constant_evidence(self, candidate: Candidate) -> tuple[float, float, float]:
        later = 0.0, 0.0
        if self._siblings and candidate.kind == "span" and candidate.span:
            spans = layout_of(self._slot.source).spans
            word = suggest.first_words(spans).get(spans.index_at(candidate.span[0]), candidate.text)
            later = self._siblings.later_shares(self._slot.pointer, word)
        return self._blank.get(REST if candidate.span else candidate.text, math.nan), *later

    def _worth_reading(self, texts: Indices, shares: Column) -> list[tuple[float, int]]:
        """For each group that deserves it, its worth and the candidate to read, the best first.

        The best candidate's group is worth at least 1, and so is one that the model favours over all others.
        """
        waiting = np.flatnonzero(unknown := self._estimates.open[texts])
        groups = self._estimates.groups[texts[waiting]]
        worths = np.bincount(groups, shares[waiting])
        masses = np.zeros(len(worths))
        masses[groups] = unknown[waiting]
        is_favoured = masses > 0.5
        is_favoured[groups[waiting == shares.argmax()]] = True
        worths = np.maximum(worths, masses / 2) + is_favoured
        found = (
            (worths.item(group), self._to_read(waiting[groups == group].tolist(), shares))
            for group in np.flatnonzero(worths >= _WORTH_READING)
        )
        return sorted(found, reverse=True)

    def _to_read(self, group: list[int], shares: Column) -> int:
        """The longer a copy is, the likelier it goes on: so read half as much again as has been read."""
        index = max(group, key=shares.__getitem__)
        text = self.candidates[index].text
        goal = 1.5 * (len(text) - self._estimates.unread[self._estimates.own[index]])
        longer = (at for at in group if self.candidates[at].text.startswith(text[:-1]))
        within = [at for at in longer if len(self.candidates[at].text) <= goal]
        return max([index, *within], key=lambda at: len(self.candidates[at].text))

    def _begins(self, text: bytes) -> float:
        added = self._position.addition(text)
        return 1.0 if added is None else self._ahead.estimate(added).bound

    def _is_copied(self, text: bytes) -> bool:
        estimate = self._ahead.estimate(self._position.addition(text) or b"")
        return estimate.known > _WORTH_READING / 2

    def _rank(self, firsts: Indices, texts: Sequence[bytes]) -> Column:
        known = {text: self._begins(text) for text in set(texts)}
        begins = np.array([known[text] for text in texts])
        if self._siblings:
            begins += [self._siblings.probabilities(self._slot.pointer, text)[0] for text in texts]
        return self._scorer.start_scores(self._slot, self.candidates, firsts, log(begins))

    def _evaluate(self, paths: Collection[Path]) -> Steps[None]:
        return self._ahead.answer.evaluate(paths, lambda: self._drafts(self, paths))

    def _read(self, text: bytes) -> Steps[None]:
        while paths := self._ahead.missing(self._ahead.estimate(text)):
            yield from self._evaluate(paths)

    def _open(self, opening: bytes) -> Steps[None]:
        """Evaluate what all mentions begin with, to know the probability of each one's first token."""
        yield from self._read(opening)
        if self._ahead.estimate(opening).known > _WORTH_OPENING:
            anything = opening + b"0"
            while paths := self._ahead.missing(self._ahead.estimate(anything))[:1]:
                yield from self._evaluate(paths)
