"""All that is learnt from the labels without the language model: the priors, and which examples to show."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pycrfsuite

from structgen.compiler import FieldTable
from structgen.generation.grounding.mentions import leaves
from structgen.generation.grounding.spans import find_span, words
from structgen.tuning.examples import Example, all_fields, as_json, pattern_of, values_at
from structgen.tuning.priors import Ballot, Priors, Vote
from structgen.tuning.tagger import Features, TaggerWeights

_MOST_LEFT_OUT = 400
"""Leave-one-out cross-validation tries so many examples."""
_SEMANTIC_SHARES = (0.5, 0.8, 1.0)
_ENCODER_HANDICAP = 1.05
"""The encoder is one more model to download and run, so it has to lower the loss by this factor."""
_SHARPNESSES = tuple(np.geomspace(1, 64, 19).round(2).tolist())
_OFFSETS = (0.2, 0.3, 0.4, 0.5)

_SPAN_SHARE = 0.8
"""A string that is not marked as verbatim is tagged too, if so many of its labels are spans."""
_CRF = {"c1": 0.02, "c2": 0.1, "max_iterations": 60, "feature.possible_transitions": True}

_MOST_SHOWN = 8
_FIXED_CHARACTERS = 1500
_RETRIEVED_CHARACTERS = 500
"""Retrieved examples are evaluated anew for each record, and fixed ones once."""
_ENOUGH_COVERAGE = 0.9


def fit_votes(priors: Priors) -> dict[str, Vote]:
    """For each choice, the vote under which each example's label is likeliest, given the other examples."""
    return {ballot.pattern: _fit_vote(priors, ballot) for ballot in priors.ballots}


def _fit_vote(priors: Priors, ballot: Ballot) -> Vote:
    tried = range(min(len(priors.examples), _MOST_LEFT_OUT))
    truth, losses = ballot.marks(np.array(tried)), {}
    for share in (0.0, *(_SEMANTIC_SHARES if priors.encoder else ())):
        polls = (
            priors.index.votes(priors.index.row(i), share, ballot.voters[ballot.voters != i]) for i in tried
        )
        votes = np.array([weights @ ballot.marks(voters) for voters, weights in polls])
        for sharpness, offset in product(_SHARPNESSES, _OFFSETS if ballot.is_repeated else [0.0]):
            vote = Vote(share, sharpness, offset)
            # Smoothed by one example's worth, or a field without a mistake so far would be certain.
            smoothed = (truth * len(tried) + 1 / truth.shape[1]) / (len(tried) + 1)
            found = vote.probabilities(votes, is_repeated=ballot.is_repeated).clip(1e-6, 1 - 1e-6)
            loss = -smoothed * np.log(found) - ballot.is_repeated * (1 - smoothed) * np.log(1 - found)
            losses[vote] = loss.sum() * (_ENCODER_HANDICAP if share else 1)
    return min(losses, key=losses.__getitem__)


def fit_tagger(table: FieldTable, examples: Sequence[Example]) -> TaggerWeights | None:
    """None if no field holds spans."""
    if not (patterns := tuple(_tagged_fields(table, examples))):
        return None
    features, trainer = Features(patterns, examples), pycrfsuite.Trainer(params=_CRF, verbose=False)
    numbers: dict[str, int] = {}  # The weights are read from a dump, which would garble users' words.
    for example in examples:
        rows = features.of(example.input, example)
        numbered = [[str(numbers.setdefault(name, len(numbers))) for name in row] for row in rows]
        trainer.append(numbered, list(map(str, _tags(example, patterns))))
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(path := str(Path(folder) / "crf"))
        with pycrfsuite.Tagger().open(path) as tagger:
            learnt = tagger.info()

    names, tags = list(numbers), list(map(str, range(2 * len(patterns) + 1)))
    weights: dict[str, dict[int, float]] = {}
    for (number, tag), weight in learnt.state_features.items():
        weights.setdefault(names[int(number)], {})[int(tag)] = round(weight, 3)
    # A tag that no example has is unknown to the CRF, and would have the weight 0 rather than a low one.
    weights.setdefault("bias", {}).update({int(tag): -8.0 for tag in tags if tag not in learnt.labels})
    transitions = tuple(tuple(learnt.transitions.get((a, b), 0.0) for b in tags) for a in tags)
    return TaggerWeights(patterns, transitions, weights)


def _tagged_fields(table: FieldTable, examples: Sequence[Example]) -> Iterator[str]:
    for pattern, field in all_fields(table).items():
        if set(field.kinds) - {"null"} == {"string"} and not field.options:
            are_spans = [
                find_span(example.input, value) is not None
                for example in examples
                for value in values_at(example.expected, pattern)
                if isinstance(value, str)
            ]
            if field.verbatim or (are_spans and np.mean(are_spans) >= _SPAN_SHARE):
                yield pattern


def _tags(example: Example, patterns: Sequence[str]) -> list[int]:
    """A label does not say which mention it means, so all are tagged. Of two that overlap, the longer."""
    starts = [start for start, _ in words(example.input)]
    tags = [0] * len(starts)
    values = [
        (value, field)
        for field, pattern in enumerate(patterns)
        for value in values_at(example.expected, pattern)
        if isinstance(value, str)
    ]
    for value, field in sorted(values, key=lambda each: -len(each[0])):
        end = 0
        while span := find_span(example.input, value, end):
            (first, after), end = np.searchsorted(starts, span), span[1]
            if not any(tags[first:after]):
                tags[first:after] = [2 * field + 1] + [2 * field + 2] * (after - first - 1)
    return tags


def representative(table: FieldTable, examples: Sequence[Example]) -> list[Example]:
    """A few examples that between them show as many fields as they can, both filled and empty."""
    features = [
        {(pattern_of(table, pointer), value in (None, [], {})) for pointer, value in leaves(each.expected)}
        for each in examples
    ]
    chosen: list[int] = []
    shown: Counter[tuple[str, bool]] = Counter()
    room = _FIXED_CHARACTERS
    while len(chosen) < min(_MOST_SHOWN, len(examples) // 2):
        fitting = [i for i, example in enumerate(examples) if i not in chosen and _size(example) <= room]
        if not fitting:
            break
        best = max(fitting, key=lambda i: sum(4.0 ** -shown[feature] for feature in features[i]))
        chosen.append(best)
        shown.update(features[best])
        room -= _size(examples[best])
    return [examples[index] for index in chosen]


def retrieval_count(table: FieldTable, priors: Priors) -> int:
    """The fewest neighbours that hold nearly as many of an example's values as all that there is room for."""
    examples = priors.examples
    most = int(np.clip(_RETRIEVED_CHARACTERS // np.mean(list(map(_size, examples))), 1, _MOST_SHOWN))
    facts = [
        {(pattern_of(table, at), as_json(v)) for at, v in leaves(each.expected) if v not in (None, [], {})}
        for each in examples
    ]
    covered = np.zeros(most)
    for index in range(min(len(examples), _MOST_LEFT_OUT)):
        others = [each for each in priors.neighbours(priors.index.row(index), most + 1) if each != index]
        for count in range(most):
            covered[count] += len(facts[index] & set().union(*(facts[each] for each in others[: count + 1])))
    return 1 + int(np.argmax(covered >= _ENOUGH_COVERAGE * covered[-1]))


def _size(example: Example) -> int:
    return len(example.input) + len(as_json(example.expected))
