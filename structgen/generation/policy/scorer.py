"""From the model's probabilities of whole values to their shares, adjusted as `Weights` says."""

from __future__ import annotations

import math
from collections.abc import Mapping

from structgen.compiler import Option
from structgen.generation.decode.options import NULL
from structgen.generation.decode.outline import key_counts
from structgen.generation.policy.mentions import overlaps
from structgen.generation.policy.weights import CONFIDENT, Hints, Place, Priors, Weights
from structgen.generation.prompt.messages import Examples

TINY = 1e-30

_LARGEST_HINT = 60.0


class Scorer:
    def __init__(
        self, weights: Weights, source: str, examples: Examples, priors: Priors | None, hints: Hints
    ) -> None:
        """With no priors it measures them: raw probabilities go to `observed`, and null always wins."""
        self.weights, self.source, self._priors, self._hints = weights, source, priors, hints
        self.is_measuring = priors is None
        self.observed: dict[Place, Mapping[bytes, float]] = {}
        self._knows_null = bool(key_counts(examples)[1])
        """Whether the examples show null. If not, text that is forbidden may be the model's way to say it."""

    def has_hints(self, pointer: str) -> bool:
        """Even none at all are a hint for the items of a list."""
        return pointer in self._hints

    def hints(self, pointer: str) -> dict[bytes, float]:
        """As factors."""
        given = self._hints.get(pointer, {})
        return {text.encode(errors="replace"): math.exp(min(given[text], _LARGEST_HINT)) for text in given}

    def factors(self, place: Place, options: Mapping[bytes, Option]) -> dict[bytes, float]:
        """What the probability of each value of the place is multiplied by."""
        weights, hints = self.weights, self.hints(place[0])
        factors = {text: hints.get(text, 1.0) for text in place[1]}
        for text, share in mentioned(options, self.source).items():
            factors[text] *= (len(options) + 1) ** (weights.mention * share)
        if prior := (self._priors or {}).get(place):
            values = {text: max(probability, TINY) for text, probability in prior.items() if text != NULL}
            total = sum(values.values())
            for text, probability in values.items():
                factors[text] /= (probability * len(values) / total) ** weights.prior
            if NULL in prior:
                factors[NULL] *= (total / max(prior[NULL], TINY)) ** weights.prior
        return factors

    def shares(
        self, place: Place, raw: Mapping[bytes, float], factors: Mapping[bytes, float], stray: float = 0.0
    ) -> dict[bytes, float]:
        """The share `stray` of the probability of forbidden values counts against null."""
        scores = {text: max(probability, TINY) for text, probability in raw.items()}
        if self.is_measuring:
            self.observed.setdefault(place, raw)
            return {text: float(text == NULL) for text in scores} if NULL in scores else normalised(scores)
        if (highest := max(scores.values())) >= CONFIDENT:
            factors = self.hints(place[0])  # These come from the user's labels, and are no heuristic.
        elif self._knows_null and NULL in scores:
            allowed = sum(score for text, score in scores.items() if text != NULL)
            scores[NULL] *= allowed / (allowed + stray * max(0.0, 1 - allowed - scores[NULL]))
        power = 1 / max(1.0, self.weights.temperature * (1 - highest) * math.log(len(scores)))
        return normalised({text: score**power * factors.get(text, 1.0) for text, score in scores.items()})


def mentioned(options: Mapping[bytes, Option], text: str) -> dict[bytes, float]:
    """For each option, how much of its value or of its meaning the text has."""
    values = tuple("" if isinstance(each.value, bool) else str(each.value) for each in options.values())
    meanings = tuple(each.meaning for each in options.values())
    return dict(zip(options, map(max, overlaps(values, text), overlaps(meanings, text)), strict=True))


def normalised(scores: Mapping[bytes, float]) -> dict[bytes, float]:
    total = sum(scores.values()) or 1.0
    return {text: score / total for text, score in scores.items()}
