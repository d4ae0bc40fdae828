"""Checked by mypy and never run: each call is typed as its target."""

from collections.abc import Iterator
from datetime import date
from typing import assert_type

from pydantic import BaseModel

import structgen


class Person(BaseModel):
    name: structgen.Verbatim
    born: structgen.Grounded[date]


async def calls() -> None:
    assert_type(structgen.generate(Person, "").name, str)
    assert_type(structgen.generate(Person, "").born, date)
    assert_type(structgen.generate(list[Person], ""), list[Person])
    assert_type(structgen.complete(Person, "").value, Person)
    assert_type(structgen.generate_many(Person, [""]), Iterator[structgen.Result[Person]])
    assert_type(structgen.stream(Person, "").result.value, Person)
    assert_type(await structgen.agenerate(Person, ""), Person)
