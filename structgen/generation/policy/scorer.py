"""Greedy choice by whole values, where choice by tokens goes wrong.

Token by token, `null` competes with a quote that all strings share, and an option wins by its first
token. Here each value has the probability of its whole text, less the model's leaning towards it when
it has no text to go by.
"""

from __future__ import annotations

import heapq
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from structgen.generation.backends.local.scheduler import Steps
from structgen.generation.decode.answer import OPENINGS, Answer
from structgen.generation.decode.options import NULL
from structgen.generation.decode.outline import key_counts
from structgen.generation.grounding.spans import find_span, is_boundary
from structgen.generation.prompt.messages import shown_examples
from structgen.generation.request import Request

Place: TypeAlias = tuple[str | None, tuple[bytes, ...]]
"""A field's key and its options, by which it is known again in another answer."""
Leanings: TypeAlias = dict[Place, dict[bytes, float]]
"""The probabilities of the options in an answer to no text at all."""

LOOK_AHEAD = 12
"""The most tokens by which weighing looks past the answer."""

_MOST_EXPANSIONS = 6
_NEGLIGIBLE = 0.05
"""Options that share their first tokens are told apart only if they have this share together."""
_TINY = 1e-30

_LEANING = 0.25
"""The power of a leaning that is taken off. Part of it is no bias, but the knowledge of what is usual."""
_MENTION = 20.0
"""How much likelier an option is if the source has its very words."""
_NAMED = 4.0
"""How much less likely null is if the source has a word of the field's name."""
_NAME_WORD = re.compile(r"[^\W\d_][^\W\d_A-Z]{3,}")


@dataclass(slots=True)
class Weigher:
    leanings: Mapping[Place, Mapping[bytes, float]] = field(default_factory=dict)
    source: str = ""
    """Case-folded."""
    observed: Leanings | None = None
    """If given, the raw probabilities are noted here, and null wins wherever it may stand."""
    knows_null: bool = False
    """Whether the examples show null. If not, text that is forbidden may be the model's way to say it."""
    named: Collection[str] = ()
    """The keys that the source has a word of."""

    @classmethod
    def of(cls, request: Request, leanings: Leanings) -> Weigher:
        source = request.source.casefold()
        keys, nulls = key_counts(shown_examples(request) if request.target else ())
        words = {key: found for key in keys if (found := _NAME_WORD.findall(key))}
        named = {key for key in words if any(_starts_word(word.casefold(), source) for word in words[key])}
        # A text that names every field is asking for them, and says nothing about which it has.
        return cls(leanings, source, knows_null=bool(nulls), named=named if len(named) < len(words) else ())

    def shares(
        self, place: Place, probabilities: Mapping[bytes, float], *, stray: float = 0.0
    ) -> dict[bytes, float]:
        """`stray` is how much it counts against null that the model wanted none of the options."""
        if self.observed is not None:
            self.observed.setdefault(place, dict(probabilities))
            if NULL in probabilities:
                return {text: float(text == NULL) for text in probabilities}
        scores = {text: max(probability, _TINY) for text, probability in probabilities.items()}
        if self.knows_null and NULL in scores:
            allowed = sum(score for text, score in scores.items() if text != NULL)
            forbidden = max(0.0, 1 - allowed - scores[NULL])
            scores[NULL] *= (
                allowed / (allowed + stray * forbidden) / (_NAMED if place[0] in self.named else 1)
            )
        for text in filter(self._is_mentioned, scores):
            scores[text] *= _MENTION
        if leaning := self.leanings.get(place):
            values = {text: max(probability, _TINY) for text, probability in leaning.items() if text != NULL}
            total = sum(values.values())
            for text, probability in values.items():
                scores[text] /= (probability * len(values) / total) ** _LEANING
            if NULL in leaning:
                scores[NULL] *= (total / max(leaning[NULL], _TINY)) ** _LEANING
        total = sum(scores.values())
        return {text: score / total for text, score in scores.items()}

    def _is_mentioned(self, option: bytes) -> bool:
        if option in (*OPENINGS, NULL, b"true", b"false"):
            return False
        words = str(json.loads(option)).casefold().replace("_", " ")
        return find_span(self.source, words) is not None


def _starts_word(start: str, text: str) -> bool:
    return any(is_boundary(text, match.start()) for match in re.finditer(re.escape(start), text))


def option_probabilities(answer: Answer, start: int, options: list[bytes]) -> Steps[dict[bytes, float]]:
    """The model's probability of each option for the value at `start`, by a best-first search."""
    before = (bytes(answer.text) + answer.cursor.forced_bytes())[:start]
    rests = {option: (before + option)[len(answer.text) :] for option in options}
    found = dict.fromkeys(options, 0.0)
    frontier: list[tuple[float, list[int], list[bytes]]] = [(-1.0, [], options)]
    for expansion in range(_MOST_EXPANSIONS):
        if not frontier or -frontier[0][0] < _NEGLIGIBLE * sum(p for o, p in found.items() if o != NULL):
            break
        negative, path, rivals = heapq.heappop(frontier)
        guesses = [] if expansion else _shared_tokens(answer, [rests[o] for o in options if o != NULL])
        logits = yield from answer.logits([*answer.tokens, *path], guesses)
        written = answer.spelt(path)
        for token, probability in answer.choice(logits, path).likeliest(8 * len(rivals)):
            text = written + answer.vocabulary.piece(token)
            left = [o for o in rivals if rests[o].startswith(text) or text.startswith(rests[o])]
            if len(left) == 1:
                found[left[0]] -= negative * probability
            elif left:
                heapq.heappush(frontier, (negative * probability, [*path, token], left))
    for negative, _, rivals in frontier:
        for option in rivals:
            found[option] -= negative / len(rivals)
    return found


def _shared_tokens(answer: Answer, texts: list[bytes]) -> list[list[int]]:
    """The first token of all these texts, if they have the same: most often the opening quote."""
    firsts = {tuple(answer.model.spell(text)[:1]) for text in (texts[0], texts[-1])}
    return [list(firsts.pop())] if len(firsts) == 1 and len(texts) > 1 else []
