"""Closing a stream from outside, and the seeds of a batch."""

import asyncio
import threading

import pytest

import structgen
from structgen import OptionError, Prompt, SchemaWarning, Verbatim
from structgen.generation.backends.base import Backend, ThreadAttempt
from structgen.generation.driver.model import DrivenModel
from structgen.pipeline import extract
from structgen.testing import FakeModel
from tests.pipeline.support import read_lines


class Stalling(Backend):
    """Writes the start of an answer, and then waits until it is cancelled."""

    name = "stalling"

    def attempt(self, plan):
        def work(attempt):
            attempt.received = "[1, "
            attempt.cancelled.wait(10)
            raise structgen.ModelError("stopped")

        self.begun = ThreadAttempt(work)
        return self.begun


def test_a_stream_can_be_closed_by_another_thread():
    backend = Stalling()
    stream = structgen.stream(list[int], "Count.", model=DrivenModel(backend))
    assert next(stream) == [1]
    threading.Timer(0.02, stream.close).start()
    assert list(stream) == []
    assert backend.begun.cancelled.wait(5)
    with pytest.raises(OptionError, match="closed"):
        _ = stream.result


def test_a_stream_can_be_closed_by_another_task():
    async def read(stream):
        return [snapshot async for snapshot in stream]

    async def stop_midway():
        stream = structgen.astream(list[int], "Count.", model=DrivenModel(backend))
        assert await anext(stream) == [1]
        rest = asyncio.create_task(read(stream))
        await asyncio.sleep(0.01)
        await stream.aclose()
        return await rest

    backend = Stalling()
    assert asyncio.run(stop_midway()) == []
    assert backend.begun.cancelled.is_set()


def test_a_seeded_batch_repeats_as_a_whole_and_varies_within(model):
    options = {"model": model, "temperature": 2, "seed": 1}
    digits = structgen.Grammar.from_regex(r"\d{6}")

    def run(*prompts):
        return [result.value for result in structgen.generate_many(digits, prompts, **options)]

    first = run("Go.", "Go.", "Go.")
    assert len(set(first)) == 3
    assert run("Go.", "Go.", "Go.") == first
    assert run(Prompt("Go.", seed=1)) == [structgen.generate(digits, "Go.", **options)] == first[:1]


def test_a_resumed_run_goes_on_with_new_samples(tmp_path):
    def stop(summary, outcome):
        if summary.records == 2:
            raise KeyboardInterrupt

    def run(name, **options):
        extract(str, ["Invent."] * 4, tmp_path / name, model=FakeModel(), temperature=1, seed=3, **options)
        return read_lines(tmp_path / name)

    with pytest.raises(KeyboardInterrupt):
        run("cut.jsonl", progress=stop)
    assert run("cut.jsonl", resume=True) == run("whole.jsonl")


def test_an_example_with_a_value_that_its_text_lacks_gets_a_warning():
    examples = [("To Oslo.", "Oslo"), ("We fly to NYC.", "New York")]
    with pytest.warns(SchemaWarning, match="example 1 .*'New York' is not in the source"):
        structgen.generate(Verbatim, "To Riga.", model=FakeModel(), examples=examples)
