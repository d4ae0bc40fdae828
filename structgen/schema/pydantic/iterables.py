"""Pydantic checks the items of an `Iterable[T]` only as they are taken. Here they are all taken at once."""

from __future__ import annotations

import dataclasses
from collections import deque
from typing import Any

from pydantic import BaseModel, RootModel, ValidationError

from structgen.errors import Problem
from structgen.schema.pydantic.problems import problems_of
from structgen.schema.pydantic.validators import Validators
from structgen.schema.shapes import child_pointer


class InvalidItem(Exception):
    def __init__(self, problems: list[Problem]) -> None:
        self.problems = problems


class Items(list[Any]):
    """Validated items. They can be read any number of times, and `next` takes them in turn."""

    _taken = 0

    def __next__(self) -> Any:
        if self._taken >= len(self):
            raise StopIteration
        self._taken += 1
        return self[self._taken - 1]


def drained(value: Any, data: Any, validators: Validators, pointer: str = "") -> Any:
    """`value`, which was validated from `data`, with `Items` in the place of each lazy iterator."""

    def inner(item: Any, key: str | int) -> Any:
        try:
            part = data[key]
        except (LookupError, TypeError):  # A validator or an alias has moved it.
            return drained(item, None, validators, pointer)
        return drained(item, part, validators, child_pointer(pointer, key))

    if type(value).__name__ == "ValidatorIterator":  # pydantic-core does not export the class.
        try:
            value = Items(value)
        except ValidationError as error:
            found = problems_of(error, data, validators)
            raise InvalidItem([each.under(pointer) for each in found]) from error
    if isinstance(value, tuple):
        items = [inner(item, index) for index, item in enumerate(value)]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            return getattr(value, "_make", tuple)(items)
    elif isinstance(value, list | deque | dict):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            if (item := inner(value[key], str(key) if isinstance(value, dict) else key)) is not value[key]:
                value[key] = item
    elif isinstance(value, RootModel):
        vars(value)["root"] = drained(value.root, data, validators, pointer)
    elif isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            if name in value.model_fields_set:
                alias = field.validation_alias
                vars(value)[name] = inner(vars(value)[name], alias if isinstance(alias, str) else name)
        drained(value.model_extra, data, validators, pointer)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        for name in (each.name for each in dataclasses.fields(value) if each.init):
            object.__setattr__(value, name, inner(getattr(value, name), name))
    return value
