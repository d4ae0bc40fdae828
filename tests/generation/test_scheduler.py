"""Whatever the cache reuses, the logits are those of a fresh evaluation. The models are tiny and random."""

import random
import warnings
from itertools import pairwise

import numpy as np
import pytest

import structgen
from structgen import llama
from structgen.errors import CacheFullError, TruncationWarning
from structgen.generation.backends.local.scheduler import Scheduler
from structgen.generation.backends.local.tasks import Meter
from structgen.generation.decode.needs import Need
from tests.llama import tiny

EXACT = {"type_k": "f32", "type_v": "f32", "n_threads": 1}


@pytest.fixture(scope="module", params=["full", "window", "hybrid", "recurrent"])
def weights(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny") / "model.gguf"
    is_layered = request.param != "recurrent"
    with llama.Model(
        tiny.write_layered_model(path, request.param) if is_layered else tiny.write_recurrent_model(path)
    ) as loaded:
        assert (loaded.sliding_window > 0) == (request.param == "window")
        yield loaded


class Bench:
    """A scheduler whose decode calls are counted, and whose logits are checked."""

    def __init__(self, weights, width=4, **params):
        self.context = llama.Context(
            weights, llama.ContextParams(**{"n_ctx": 2048, "n_seq_max": 64, **EXACT, **params})
        )
        self.scheduler, self.sizes = Scheduler(self.context, None, width), []
        self.fresh = llama.Context(weights, llama.ContextParams(n_ctx=1024, n_batch=1024, **EXACT))
        decode = self.context.decode
        self.context.decode = lambda batch: decode(batch) or self.sizes.append(len(batch))

    def run(self, *scripts, prefix_length=0):
        """A script is the lists of needs that one task yields. Returns the sizes of the calls."""
        self.sizes.clear()
        tasks = [self.scheduler.submit(self.steps(script), Meter(), prefix_length) for script in scripts]
        for task in tasks:
            while task.result is None:
                self.scheduler.step(task)
            if isinstance(task.result, Exception):
                raise task.result.__cause__ or task.result
        return list(self.sizes)

    def steps(self, script):
        for needs in script:
            for need, rows in zip(needs, (yield needs), strict=True):
                self.fresh.cache.clear()
                batch = llama.Batch(len(need.items))
                for start, end in pairwise([0, *need.lengths]):
                    batch.add_sequence(need.items[start:end], start, logits=True)
                self.fresh.decode(batch)
                expected = [self.fresh.logits(length - 1) for length in need.lengths]
                np.testing.assert_allclose(rows, expected, atol=2e-3)
        return "done"


def text(seed, length):
    return random.Random(seed).choices(range(4, 300), k=length)


def last(items):
    return Need(items, [len(items)])


def options(prefix, *endings):
    """As a policy scores whole values: the logits before and within each."""
    return [Need(prefix + each, list(range(len(prefix), len(prefix) + len(each) + 1))) for each in endings]


def wandering(rng, prompt):
    """Steps forward, trees and rewinds, over so few tokens that paths often meet."""
    answer = []
    for _ in range(8):
        endings = [rng.choices((5, 6, 7), k=rng.randrange(5)) for _ in range(rng.choice((1, 1, 6)))]
        needs = options(prompt + answer, *endings)
        yield [Need(items, sorted(rng.sample(at, rng.randint(1, len(at))))) for items, at, _ in needs]
        answer = answer[: rng.randrange(len(answer) + 1)] if rng.random() < 0.25 else answer + endings[0]


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"n_seq_max": 5},
        {"n_seq_max": 1},
        {"n_seq_max": 2, "kv_unified": False},
        {"n_ctx": 256, "n_seq_max": 16},
        {"n_batch": 24, "n_ubatch": 8, "n_seq_max": 8},
        {"flash_attn": False},
    ],
    ids=str,
)
def test_branches_rewinds_and_shared_prefixes_give_fresh_logits(weights, params):
    rng, bench = random.Random(0), Bench(weights, **params)
    prompts = [text(rng.randrange(2), 50) + text(rng.randrange(3), rng.randrange(110)) for _ in range(6)]
    bench.run(*(list(wandering(rng, prompt)) for prompt in prompts))


def test_a_tree_is_evaluated_once_and_its_branches_are_kept(weights):
    prefix, endings = text(0, 40), [[first, second, 9] for first in range(10, 15) for second in range(20, 24)]
    tree = options(prefix, *endings)
    further = [last([*need.items, 30]) for need in tree]
    sizes = Bench(weights).run([tree, further, [last([*further[7].items, 31])], further[7:8]])
    assert sum(sizes[:-1]) == 40 + (5 + 20 + 20) + 20 + 1
    assert len(sizes) == (6 if weights.is_recurrent else 4)


def test_logits_that_have_come_are_not_evaluated_again(weights):
    tree = options(text(0, 40), [10, 11], [12, 13])
    assert sum(Bench(weights).run([tree, tree[1:], [], [last(tree[0].items)]])) == 44


def test_a_batch_reads_its_common_prefix_once_and_rewinds_cheaply(weights):
    def script(seed):
        prompt = text(0, 100) + text(seed, 70)
        return [[last(prompt + answer)] for answer in ([], [5], [5, 6], [5, 6, 7], [5, 8], [9])]

    bench = Bench(weights)
    bench.run(script(1), script(2))
    assert sum(bench.run(*map(script, range(3, 9)))) == 6 * 75


def test_a_tree_that_the_cache_cannot_hold_is_evaluated_in_parts(weights):
    bench = Bench(weights, n_ctx=256)
    bench.run([options(text(0, 240), *(text(seed, 10) for seed in range(8)))])
    if weights.architecture != "mamba":
        with pytest.raises(CacheFullError, match="raise n_ctx"):
            bench.run([[last(text(1, 300))]])
    bench.run([[last(text(2, 20))]])


def test_another_context_takes_the_shared_prefix_from_disk(weights, tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_CACHE", str(tmp_path))
    monkeypatch.delenv("STRUCTGEN_PREFIX_CACHE_MB")
    scripts = [[options(text(0, 150) + text(seed, 10), [5], [6, 7])] for seed in (1, 2)]
    assert sum(Bench(weights).run(*scripts, prefix_length=150)) == 150 + 2 * 13
    bench = Bench(weights)
    assert sum(bench.run(*scripts, prefix_length=150)) == 2 * 13
    bench.run([[last(text(0, 100) + text(3, 5))]])  # What was saved of a window does not reach back so far.


def test_the_call_that_reads_a_long_prompt_takes_its_branches_too(weights):
    sizes = Bench(weights).run([options(text(0, 100), [5, 6], [7])])
    assert sum(sizes) == 103
    assert len(sizes) == 1 or weights.is_recurrent


def test_a_long_prompt_leaves_no_short_remainder(weights):
    assert min(Bench(weights).run([[last(text(0, 540))]])[:2]) > 64


def test_dense_attention_parks_idle_sequences_and_brings_them_back(weights):
    bench, chats = Bench(weights, flash_attn=False), [text(seed, 450) for seed in range(3)]
    for chat in chats:
        bench.run([[last(chat)]])
    held = [bench.context.cache.positions(sequence).stop for sequence in range(64)]
    assert sum(size == 450 for size in held) <= 2  # One chat, and its twin if there is a window.
    assert sum(bench.run(*([[last([*chat, 5, 6])]] for chat in chats[:2]))) == 4


def test_with_dense_attention_answers_go_on_while_a_prompt_is_read(weights):
    if weights.is_recurrent:
        pytest.skip("a recurrent model reads a prompt alone")
    answer = [[last(text(0, size))] for size in (10, 11, 12)]
    assert Bench(weights, flash_attn=False).run(answer, [[last(text(1, 100))]]) == [110, 1, 1]


def test_long_prompts_make_a_batch_with_dense_attention_narrow(weights):
    scripts = [[[last(text(seed, size))] for size in range(400, 404)] for seed in range(4)]
    sizes = Bench(weights, flash_attn=False).run(*scripts)
    assert max(size for size in sizes if size < 10) == 2


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ({"type": "string", "minLength": 30, "maxLength": 60}, {}),
        ({"type": "array", "items": {"type": "string"}}, {"calibrate": False, "max_tokens": 25}),
    ],
    ids=["loops", "budget"],
)
def test_the_greedy_runs_of_a_wide_batch_change_no_answer(tmp_path, target, options):
    path, prompts = tiny.write_layered_model(tmp_path / "model.gguf", "full"), list("abcdefghijklmnopqrst")
    with structgen.load(path, n_seq_max=20, flash_attn=True, **EXACT) as model, warnings.catch_warnings():
        warnings.simplefilter("ignore", TruncationWarning)
        together = list(structgen.generate_many(target, prompts, model=model, **options))
        alone = [structgen.complete(target, prompt, model=model, **options) for prompt in prompts[:4]]
    for one, other in zip(together, alone, strict=False):
        assert (one.text, one.truncated) == (other.text, other.truncated)
        for pointer, field in one.fields.items():
            assert field.confidence == pytest.approx(other.fields[pointer].confidence, rel=0.05)


def test_tasks_that_have_grown_long_hold_up_no_short_one(weights):
    scripts = [[[last(text(seed, size))] for size in (5, *range(800, 810))] for seed in range(2)]
    bench = Bench(weights, flash_attn=False)
    tasks = [bench.scheduler.submit(bench.steps(script), Meter()) for script in scripts]
    bench.scheduler.step(tasks[0])
    bench.run([[last([5])]])
    assert [task.result for task in tasks] == [None, None]


def test_a_batch_starts_narrow_so_that_its_first_result_comes_early(tmp_path):
    prompts = iter("abcdefghijklmnopqrst")
    with structgen.load(tiny.write_layered_model(tmp_path / "model.gguf", "full")) as model:
        results = structgen.generate_many(bool, prompts, model=model)
        next(results)
        assert len(list(prompts)) == 14
        results.close()
