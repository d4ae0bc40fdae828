import dataclasses
import pickle
from collections.abc import Generator, Iterable

import pytest
from pydantic import BaseModel, Field, RootModel

import structgen
from tests.schema.pydantic.test_target import Even, problems


class Line(BaseModel):
    count: Even


class Order(BaseModel, frozen=True):
    lines: Iterable[Line] = Field(alias="all")


@dataclasses.dataclass(frozen=True)
class Batch:
    counts: Iterable[Even]


@pytest.mark.parametrize(
    ("annotation", "text", "pointer"),
    [
        (Iterable[Line], '[{"count": 2}, {"count": N}]', "/1/count"),
        (Generator[Even, None, None], "[N]", "/0"),
        (Iterable[Iterable[Even]], "[[2], [4, N]]", "/1/1"),
        (list[Order], '[{"all": [{"count": N}]}]', "/0/all/0/count"),
        (dict[int, tuple[Batch]], '{"7": [{"counts": [N]}]}', "/7/0/counts/0"),
        (tuple[int, Iterable[Even]], "[1, [N]]", "/1/0"),
        (RootModel[Iterable[Even]], "[N]", "/0"),
    ],
)
def test_items_are_validated_at_once_and_kept(annotation, text, pointer):
    (problem,) = problems(annotation, text.replace("N", "3"))
    assert (problem.pointer, "odd" in problem.message) == (pointer, True)
    target = structgen.compile(annotation).target
    value = target.validate(text.replace("N", "6"))
    assert str(target.dump(value)) == str(target.dump(value)) == text.replace("N", "6").replace('"', "'")


def test_the_value_is_still_an_iterator():
    order = structgen.compile(Order).target.validate('{"all": [{"count": 2}, {"count": 4}]}')
    assert pickle.loads(pickle.dumps(order)).model_dump_json() == '{"lines":[{"count":2},{"count":4}]}'
    assert [next(order.lines).count, next(order.lines).count, next(order.lines, None)] == [2, 4, None]
