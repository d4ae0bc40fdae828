"""The model's probabilities of texts that may follow a prompt."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from structgen.generation.decode.needs import Item, Logits, Need, Steps, common_length

_LEAST = 1e-30
_ROUND = 4


def log_softmax(logits: Logits) -> Logits:
    shifted: Logits = np.nan_to_num(logits) - np.nan_to_num(logits).max()
    return shifted - np.log(np.exp(shifted).sum())  # type: ignore[no-any-return]


def next_logprobs(items: list[Item]) -> Steps[Logits]:
    [[logits]] = yield [Need(items, [len(items)])]
    return log_softmax(logits)


def whole_logprobs(
    prompt: list[Item], options: Mapping[str, list[int]], margin: float
) -> Steps[dict[str, float]]:
    """The log-probability of each option's tokens, after those that all of them start with.

    The likeliest are followed to their end. One that can no longer come within `margin` of the best keeps
    the probability of its start, which is an upper bound, divided among those that start alike.
    """
    start = common_length(min(options.values()), max(options.values()))
    stem = [*prompt, *next(iter(options.values()))[:start]]
    rests = {name: tuple(tokens[start:]) for name, tokens in options.items()}
    known: dict[tuple[int, ...], float] = {(): 0.0}

    def reach(name: str) -> tuple[int, ...]:
        return next(
            rests[name][:size] for size in range(len(rests[name]), -1, -1) if rests[name][:size] in known
        )

    while True:
        best = max((known[rest] for rest in rests.values() if rest in known), default=-math.inf)
        unsettled = sorted(
            (name for name in rests if rests[name] not in known), key=lambda n: -known[reach(n)]
        )
        followed = [name for name in unsettled if known[reach(name)] >= best - margin][:_ROUND]
        if not followed:
            break
        # The first round only reads the first tokens, which rules most options out.
        paths = [rests[name] for name in followed] if len(known) > 1 else [rests[followed[0]][:1]]
        results = yield [_need(stem, path) for path in paths]
        for path, rows in zip(paths, results, strict=True):
            for size, row in enumerate(map(log_softmax, rows)):
                for rest in rests.values():
                    if rest[:size] == path[:size] and len(rest) > size:
                        known[rest[: size + 1]] = known[path[:size]] + float(row[rest[size]])
    reaches = {name: reach(name) for name in rests}
    alike = list(reaches.values())
    found = {name: math.exp(known[each]) / alike.count(each) for name, each in reaches.items()}
    for name, rest in rests.items():  # `get` must not have the probability of `get_all` too.
        longer = (
            other for other in rests if len(rests[other]) > len(rest) and rests[other][: len(rest)] == rest
        )
        found[name] -= sum(found[other] for other in longer)
    return {name: math.log(max(probability, _LEAST)) for name, probability in found.items()}


def _need(items: list[Item], tokens: Sequence[int]) -> Need:
    return Need([*items, *tokens[:-1]], list(range(len(items), len(items) + len(tokens))))
