"""The scores of whole values: the probability of all of a value's text, adjusted as `Weights` says."""

from __future__ import annotations

import heapq
import json
import re
from collections.abc import Mapping

from structgen.generation.decode.answer import OPENINGS, Answer
from structgen.generation.decode.needs import Steps
from structgen.generation.decode.options import NULL
from structgen.generation.decode.outline import key_counts
from structgen.generation.grounding.spans import find_span, is_boundary
from structgen.generation.policy.weights import Place, Priors, Weights
from structgen.generation.prompt.messages import Examples

LOOK_AHEAD = 12
"""The most tokens by which scoring looks past the answer."""

_MOST_EXPANSIONS = 6
_NEGLIGIBLE = 0.05
"""Options that share their first tokens are told apart only if they have this share together."""
_TINY = 1e-30
_NAME_WORD = re.compile(r"[^\W\d_][^\W\d_A-Z]{3,}")


class Scorer:
    def __init__(self, weights: Weights, source: str, examples: Examples, priors: Priors | None) -> None:
        """With no priors it measures them: raw probabilities go to `observed`, and null always wins."""
        self.weights, self._priors, self._source = weights, priors, source.casefold()
        self.observed: dict[Place, Mapping[bytes, float]] = {}
        keys, nulls = key_counts(examples)
        self._knows_null = bool(nulls)
        """Whether the examples show null. If not, text that is forbidden may be the model's way to say it."""
        words = {key: found for key in keys if (found := _NAME_WORD.findall(key))}
        named = {
            key for key in words if any(_starts_word(word.casefold(), self._source) for word in words[key])
        }
        # A text that names every field is asking for them, and says nothing about which it has.
        self._named = named if len(named) < len(words) else set()

    def shares(self, place: Place, probabilities: Mapping[bytes, float], stray: float) -> dict[bytes, float]:
        """The share `stray` of the probability of forbidden values counts against null."""
        weights = self.weights
        scores = {text: max(probability, _TINY) for text, probability in probabilities.items()}
        if self._priors is None:
            self.observed.setdefault(place, probabilities)
            return {text: float(text == NULL) for text in scores} if NULL in scores else _normalised(scores)
        if self._knows_null and NULL in scores:
            allowed = sum(score for text, score in scores.items() if text != NULL)
            forbidden = max(0.0, 1 - allowed - scores[NULL])
            scores[NULL] *= allowed / (allowed + stray * forbidden)
            scores[NULL] /= weights.named if place[0] in self._named else 1
        for text in filter(self._is_mentioned, scores):
            scores[text] *= weights.mention
        if prior := self._priors.get(place):
            values = {text: max(probability, _TINY) for text, probability in prior.items() if text != NULL}
            total = sum(values.values())
            for text, probability in values.items():
                scores[text] /= (probability * len(values) / total) ** weights.prior
            if NULL in prior:
                scores[NULL] *= (total / max(prior[NULL], _TINY)) ** weights.prior
        return _normalised(scores)

    def _is_mentioned(self, option: bytes) -> bool:
        if option in (*OPENINGS, NULL, b"true", b"false"):
            return False
        words = str(json.loads(option)).casefold().replace("_", " ")
        return find_span(self._source, words) is not None


def _normalised(scores: dict[bytes, float]) -> dict[bytes, float]:
    total = sum(scores.values())
    return {text: score / total for text, score in scores.items()}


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
        drafts = [] if expansion else _shared_tokens(answer, [rests[o] for o in options if o != NULL])
        logits = yield from answer.logits([*answer.tokens, *path], drafts)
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
