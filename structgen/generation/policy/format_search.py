"""The likeliest text of a string that has a strict form, such as a date.

A model that wants to write "3 March 2024" is allowed the 3, and then has to make a year of it. So where
little of what the model wanted was allowed, the string is tried again from the likeliest other token.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from structgen.generation.decode.answer import Answer, Odds, Origin, Step, allowed_mass
from structgen.generation.decode.fast_forward import forced_tokens
from structgen.generation.decode.needs import Steps
from structgen.generation.decode.outline import Outline, Value
from structgen.generation.policy.weights import Weights

_MOST_TOKENS = 32
_RIVALS = 4


class _Path(NamedTuple):
    probability: float
    steps: list[Step]

    def then(self, token: int, odds: Odds) -> _Path:
        share = odds.shares.get(token, 0.0) * odds.mass
        return _Path(self.probability * share, [*self.steps, Step(token, Origin.CHOSEN, odds)])


def likeliest_steps(answer: Answer, string: Value, room: int, weights: Weights) -> Steps[list[Step]]:
    """From the end of the answer to the end of `string`, or as far towards it as `room` tokens go."""
    search = _Search(answer, string, min(room, _MOST_TOKENS))
    first = best = yield from search.finish(_Path(1.0, []), 0.0)
    for _ in range(weights.format_tries - 1):
        search.rivals.sort(key=lambda path: path.probability)
        has_rival = search.rivals and search.rivals[-1].probability > best.probability
        if allowed_mass(best.steps) > weights.good_mass or not has_rival:
            break
        other = yield from search.finish(search.rivals.pop(), best.probability)
        best = max(best, other, key=lambda path: path.probability)
    return best.steps if best is first else _without(first, best.steps)


class _Search:
    def __init__(self, answer: Answer, string: Value, room: int) -> None:
        self._answer, self._room = answer, room
        self._written = bytes(answer.text[string.start :])
        self.rivals: list[_Path] = []

    def finish(self, path: _Path, floor: float) -> Steps[_Path]:
        """Go on greedily, noting the other tokens, until the path is less likely than `floor`."""
        answer = self._answer
        while path.probability >= floor and len(path.steps) < self._room:
            tokens, cursor = [step.token for step in path.steps], answer.cursor.copy()
            if Outline(self._written + answer.spelt(tokens)).values[0].end:
                break
            for token in tokens:
                cursor.accept(token)
            if forced := forced_tokens(cursor, answer.model)[0]:
                path = path._replace(steps=[*path.steps, *(Step(token, Origin.FORCED) for token in forced)])
                continue
            odds = answer.choice((yield from answer.logits([*answer.tokens, *tokens])), tokens).odds()
            best, *others = sorted(odds.shares, key=odds.shares.__getitem__, reverse=True)
            self.rivals += (path.then(token, odds) for token in others[:_RIVALS])
            path = path.then(best, odds)
        return path


def _without(failed: _Path, steps: list[Step]) -> list[Step]:
    """Where the two part, the token that led nowhere must not lower the other's confidence."""
    index = next(i for i, step in enumerate(steps) if step.token != failed.steps[i].token)
    odds, token = steps[index].odds, failed.steps[index].token
    assert odds is not None  # Paths part only at a choice.
    shares = odds.shares | {token: odds.shares[token] * allowed_mass(failed.steps[index + 1 :])}
    total = sum(shares.values()) or 1.0
    fair = Odds({each: share / total for each, share in shares.items()}, odds.mass)
    return [*steps[:index], replace(steps[index], odds=fair), *steps[index + 1 :]]
