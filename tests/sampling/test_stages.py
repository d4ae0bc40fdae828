"""Each stage against its published formula, written out in plain Python."""

import math
from collections import Counter
from itertools import accumulate

import numpy as np
import pytest

from structgen.errors import OptionError
from structgen.sampling import (
    DynamicTemperature,
    LogitBias,
    MinP,
    RepetitionPenalty,
    Sampler,
    Softmax,
    TailFree,
    Temperature,
    TopK,
    TopP,
    Typical,
)

CUTTING = [TopK(1), TopP(0), MinP(1), Typical(0), TailFree(0), Temperature(0)]


@pytest.fixture(params=range(5))
def logits(request):
    """By token id, as a mask leaves them: scattered, and too many for top-p's first partial sort."""
    rng = np.random.default_rng(request.param)
    ids = np.sort(rng.choice(49152, [6, 50, 50, 400, 3000][request.param], replace=False))
    return dict(zip(ids.tolist(), rng.normal(0, 3, len(ids)).astype(np.float32).tolist(), strict=True))


@pytest.fixture
def run(llama_model):
    def run(logits, *stages, min_keep=1, context=()):
        """What is left after the stages, as a last stage sees it."""
        left = {}

        def look(ids, values, _):
            left.update(zip(ids.tolist(), values.tolist(), strict=True))
            return values

        state = Sampler([*stages, look], min_keep=min_keep).start(llama_model, context=context)
        state.select(np.array(list(logits)), list(logits.values()))
        return left

    return run


def probabilities(logits):
    """From the most likely token to the least."""
    total = sum(math.exp(value) for value in logits.values())
    return {token: math.exp(logits[token]) / total for token in sorted(logits, key=logits.get, reverse=True)}


def entropy(logits):
    return -sum(p * math.log(p) for p in probabilities(logits).values())


def until(tokens, chances, mass):
    sums = accumulate(chances[token] for token in tokens)
    return set(tokens[: 1 + next(index for index, total in enumerate(sums) if total >= mass)])


def test_temperature(run, logits):
    assert run(logits, Temperature(0.5)) == pytest.approx(
        {token: 2 * value for token, value in logits.items()}
    )
    for coldest in (0, 1e-38):
        assert list(run(logits, Temperature(coldest))) == [max(logits, key=logits.get)]


def test_dynamic_temperature(run, logits):
    temperature = 0.2 + (1.7 - 0.2) * (entropy(logits) / math.log(len(logits))) ** 2
    wanted = {token: value / temperature for token, value in logits.items()}
    assert run(logits, DynamicTemperature(0.2, 1.7, exponent=2)) == pytest.approx(wanted, rel=1e-3)


def test_top_k(run, logits):
    assert set(run(logits, TopK(4))) == set(list(probabilities(logits))[:4])


@pytest.mark.parametrize("p", [0.5, 0.97])
def test_top_p(run, logits, p):
    chances = probabilities(logits)
    assert set(run(logits, TopP(p))) == until(list(chances), chances, p)


def test_min_p(run, logits):
    chances = probabilities(logits)
    floor = 0.05 * max(chances.values())
    assert set(run(logits, MinP(0.05))) == {token for token, p in chances.items() if p >= floor}


@pytest.mark.parametrize("hopeless", [{}, {0: -500.0}], ids=["plain", "with a probability of 0"])
def test_typical(run, logits, hopeless):
    chances, expected_surprise = probabilities(logits), entropy(logits)
    order = sorted(chances, key=lambda token: abs(-math.log(chances[token]) - expected_surprise))
    assert set(run(logits | hopeless, Typical(0.6))) == until(order, chances, 0.6)


def test_tail_free(run, logits):
    chances = probabilities(logits)
    p = list(chances.values())
    bends = [abs(p[index] - 2 * p[index + 1] + p[index + 2]) for index in range(len(p) - 2)]
    kept = [True, *(total / sum(bends) <= 0.9 for total in accumulate(bends)), False]
    assert set(run(logits, TailFree(0.9))) == {
        token for token, keep in zip(chances, kept, strict=True) if keep
    }


def test_neutral_settings_change_nothing(run, logits):
    neutral = [TopK(0), TopP(1), MinP(0), Typical(1), TailFree(1), Temperature(1), LogitBias({})]
    assert run(logits, *neutral, RepetitionPenalty(2, last_n=0), context=list(logits)) == logits
    assert run({1: 0, 2: 0, 3: 0}, TailFree(0.5)) == {1: 0, 2: 0, 3: 0}


@pytest.mark.parametrize("last_n", [5, 300, -1])
def test_repetition_penalty(run, logits, last_n):
    context = np.random.default_rng(0).choice(list(logits)[:100], 700).tolist()
    wanted = dict(logits)
    for token, count in Counter(context if last_n == -1 else context[-last_n:]).items():
        wanted[token] = (
            (logits[token] / 1.3 if logits[token] > 0 else logits[token] * 1.3) - 0.2 * count - 0.5
        )
    penalty = RepetitionPenalty(repeat=1.3, frequency=0.2, presence=0.5, last_n=last_n)
    assert run(logits, penalty, context=context) == pytest.approx(wanted, abs=1e-4)


def test_a_penalty_over_the_whole_context_keeps_counting_as_it_grows(llama_model):
    seen = []
    stages = [
        RepetitionPenalty(frequency=1, last_n=-1),
        lambda _, logits, __: seen.append(logits[0]) or logits,
    ]
    state = Sampler(stages).start(llama_model)
    for _ in range(1000):
        state.accept(state.select([7], [0]))
    assert seen == list(range(0, -1000, -1))


def test_newline_may_be_exempt_but_still_takes_its_place_in_the_window(run, llama_model):
    newline = llama_model.newline
    logits, context = {5: 1, 6: 1, newline: 1}, [5, 6, newline]
    for penalize, wanted in ((True, 0), (False, 1)):
        penalty = RepetitionPenalty(presence=1, last_n=2, penalize_newline=penalize)
        assert run(logits, penalty, context=context) == {5: 1, 6: 0, newline: wanted}


def test_logit_bias_shifts_and_bans_but_adds_no_token(run):
    assert run({5: 1, 6: 1, 7: 1}, LogitBias({5: 2.5, 6: -math.inf, 8: 100})) == {5: 3.5, 7: 1}
    assert run({6: 1}, LogitBias({6: -math.inf})) == {6: 1}
    with pytest.raises(OptionError, match="49,151"):
        run({6: 1}, LogitBias({50_000: 1}))


def ban_all(ids, logits, history):
    return np.full(len(ids), -np.inf)


@pytest.mark.parametrize("stage", [*CUTTING, ban_all], ids=lambda stage: type(stage).__name__)
def test_each_stage_keeps_min_keep_candidates(run, logits, stage):
    assert len(run(logits, stage)) == 1
    assert len(run(logits, stage, min_keep=3)) == 3
    assert set(run(logits, stage, min_keep=10_000)) == set(logits)


def test_a_token_that_is_kept_only_for_min_keep_is_not_chosen(llama_model):
    state = Sampler([LogitBias({5: -math.inf})], Softmax(), min_keep=2).start(llama_model, seed=0)
    assert {state.select([5, 6], [9, 0]) for _ in range(50)} == {6}


def test_stages_run_in_the_order_given(run):
    logits = {5: 3, 6: 2, 7: 1}
    assert set(run(logits, TopK(2), LogitBias({7: 10}))) == {5, 6}
    assert set(run(logits, LogitBias({7: 10}), TopK(2))) == {5, 7}


def test_a_function_sees_the_history_and_cannot_bring_a_token_back(run):
    def no_repeats(ids, logits, tokens):
        logits[np.isin(ids, tokens)] = -np.inf
        ids[:] = 9
        return logits

    assert run({5: 3, 6: 2}, no_repeats, context=[5]) == {6: 2}


@pytest.mark.parametrize("result", [None, "text", [1.0], [1.0, math.nan]])
def test_a_function_must_return_a_logit_for_each_candidate(run, result):
    with pytest.raises(OptionError, match="one logit for each candidate"):
        run({5: 3, 6: 2}, lambda *_: result)
