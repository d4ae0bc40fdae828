import llama_cpp
import numpy as np
import pytest

from structgen import llama
from structgen.llama import threads
from tests.llama import tiny


class Machine:
    """Counters that a test moves."""

    def __init__(self, monkeypatch, processors):
        self.now = self.others = 0.0
        monkeypatch.setattr(threads, "sample", lambda: threads.Sample(self.now, processors, self.others))
        monkeypatch.setattr(threads, "monotonic", lambda: self.now)

    def run(self, seconds, load):
        self.now += seconds
        self.others += seconds * load


@pytest.mark.parametrize(
    ("processors", "load", "expected"),
    [(4, 0, 4), (4, 0.2, 4), (4, 0.6, 3), (4, 1.1, 3), (4, 4, 1), (8, 3, 4), (2, 0, 2)],
)
def test_four_threads_give_way_to_other_processes(monkeypatch, processors, load, expected):
    machine, headroom = Machine(monkeypatch, processors), threads.Headroom()
    machine.run(0.1, load)
    assert headroom.limit(4) == 4
    machine.run(0.2, load)
    assert headroom.limit(4) == expected


def test_without_counters_all_threads_are_used(monkeypatch):
    monkeypatch.setattr(threads.psutil, "cpu_times", lambda percpu: open("/no/such/counters"))  # noqa: PTH123, SIM115
    assert threads.Headroom().limit(4) == 4


def test_a_context_follows_the_load_and_gives_the_same_logits(monkeypatch, tmp_path):
    machine, found = Machine(monkeypatch, 2), []
    monkeypatch.setattr(threads, "HEADROOM", threads.Headroom())
    with llama.Model(tiny.write_model(tmp_path / "model.gguf")) as model:
        context = llama.Context(model, llama.ContextParams(n_threads=2))
        for load in (0, 1, 0):
            machine.run(1, load)
            context.cache.clear()
            batch = llama.Batch(3)
            batch.add_sequence([5, 6, 7], logits=True)
            context.decode(batch)
            found.append((llama_cpp.llama_n_threads_batch(context.pointer), context.logits()))
    assert [count for count, _ in found] == [2, 1, 2]
    np.testing.assert_array_equal(found[0][1], found[1][1])
