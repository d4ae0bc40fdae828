"""What the driver promises on every backend: where validators run, and what is reported."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel

import structgen
from tests.generation.scripted import saying


def test_a_validator_has_its_callers_context_and_not_the_event_loops_thread(model):
    tenant, threads = contextvars.ContextVar("tenant"), set()

    def stamp(_):
        threads.add(threading.current_thread())
        return tenant.get()

    async def call(number):
        tenant.set(number)
        return await structgen.agenerate(stamped, f"Is {number} even?", model=model, calibrate=False)

    async def together():
        return await asyncio.gather(*map(call, range(4)))

    stamped = Annotated[bool, AfterValidator(stamp)]
    assert asyncio.run(together()) == [0, 1, 2, 3]
    assert threading.main_thread() not in threads


def test_a_validator_may_generate_on_another_thread(model):
    def second_opinion(value):
        with ThreadPoolExecutor(1) as pool:
            asked = pool.submit(structgen.generate, bool, "Is ice cold?", model=model, calibrate=False)
            return value, asked.result(timeout=60)

    target = Annotated[bool, AfterValidator(second_opinion)]
    answers = structgen.generate(target, "Is snow white?", model=model, calibrate=False)
    assert [type(answer) for answer in answers] == [bool, bool]


def test_a_validator_never_sees_the_answer_to_the_empty_text(model):
    seen = []

    class Order(BaseModel):
        size: Annotated[Literal["small", "large"], AfterValidator(lambda size: seen.append(size) or size)]

    assert [structgen.generate(Order, "One large coffee, please.", model=model).size] == seen


def test_the_raw_probability_stands_beside_the_share(llama_model):
    scripted = saying(llama_model, ('"red"', 0.009), ('"blue"', 0.001), ('"pink"', 0.99))
    field = structgen.complete(Literal["red", "blue"], "x", model=scripted).fields[""]
    assert field.raw_probability == pytest.approx(0.009, rel=0.01)
    assert [value for value, _ in field.alternatives] == ["red", "blue"]
    assert sum(share for _, share in field.alternatives) == pytest.approx(1)
    assert [each.raw_probability for each in field.alternatives] == pytest.approx([0.009, 0.001], rel=0.01)
