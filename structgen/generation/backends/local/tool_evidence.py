"""What the conversation says for or against a call, as a term that is added to the model's log-odds.

A small model is near even odds on whether to call, which tool, and when to stop, whatever it is asked. Each
term is at most 3, the log-odds of `CONFIDENT`, so that it settles those cases and no model that is sure.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from structgen.generation.choosing.features.overlap import overlaps
from structgen.generation.conversation import PastCall
from structgen.generation.grounding.readings import readings
from structgen.generation.request import Request
from structgen.generation.result import Field
from structgen.schema.shapes import child_pointer
from structgen.schema.toolset import Tool

CONFIDENT = 0.95
MOST = math.log(CONFIDENT / (1 - CONFIDENT))
_SLOPE = 12.0
_FIRST_CALL, _ANOTHER_TOOL = 0.17, 0.4
"""The overlap with the request at which the evidence for a tool is nil."""
_NEW_VALUES, _OLD_VALUES = 1.0, -1.5
_LONGEST = 20_000
"""Characters of the conversation's end that are looked at."""


class ToolEvidence:
    def __init__(self, request: Request) -> None:
        messages = request.messages
        last = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)
        self.made = [call for message in messages[last:] for call in message.calls]
        """The calls that the user's last message has had already."""
        # The turn before counts too, since "And in Lima?" names no tool.
        asked = [message.content for message in messages if message.role == "user"][-2:]
        self._asked = "\n".join(asked)[-_LONGEST:]
        said = [request.options.system or "", request.source, *(message.content for message in messages)]
        self._said, self._locale = "\n".join(dict.fromkeys(said))[-_LONGEST:], request.options.locale

    def for_tool(self, tool: Tool, calls: Sequence[PastCall]) -> float:
        """By how much of the tool's name and description the request has.

        At an overlap of 0.4 it is 12 * (0.4 - 0.17) = 2.8 for a first call.
        """
        texts = filter(None, [tool.name, tool.description])
        shares = [overlaps((text,), self._asked)[0] for text in texts]
        overlap, earlier = sum(shares) / len(shares), [*self.made, *calls]
        if not earlier:
            return _SLOPE * (overlap - _FIRST_CALL)
        return (
            0.0
            if any(call.name == tool.name for call in earlier)
            else min(0.0, _SLOPE * (overlap - _ANOTHER_TOOL))
        )

    def at_most(self, calls: Sequence[PastCall]) -> float:
        """The most that `for_arguments` can give."""
        return _NEW_VALUES if self.made or calls else MOST

    def for_arguments(self, call: PastCall, fields: Mapping[str, Field], calls: Sequence[PastCall]) -> float:
        """A first call gains if the model surely took its values from the conversation.

        A further call has to bring a value that the conversation has and the earlier calls do not.
        """
        values = list(_values(call.data["arguments"]))
        if not (earlier := [*self.made, *calls]):
            sureness = math.prod(field.confidence or 0 for field in fields.values())
            return MOST * sureness if values and all(map(self._has, values)) else 0.0
        if any(call.data == each.data for each in earlier):
            return -math.inf if any(call.data == each.data for each in calls) else -MOST
        used = [value for each in earlier for value in _values(each.data["arguments"])]
        if new := [value for value in values if value not in used]:
            return _NEW_VALUES if all(map(self._has, new)) else -MOST
        return _OLD_VALUES

    def invented(self, arguments: Mapping[str, Any], fields: Mapping[str, Field]) -> Iterator[str]:
        """The keys whose value the conversation does not have, and of which the model was not sure."""
        for key, value in arguments.items():
            place = child_pointer("", key)
            own = [each.confidence or 0 for at, each in fields.items() if f"{at}/".startswith(f"{place}/")]
            said = list(_values(value)) or [key]  # What stands for a flag is its name.
            if min(own, default=1) < CONFIDENT and not any(map(self._has, said)):
                yield key

    def _has(self, value: str | float) -> bool:
        if isinstance(value, str):
            is_there = value.casefold() in self._said.casefold() or overlaps((value,), self._said)[0] >= 0.5
            return is_there and bool(value.strip())
        number = abs(Decimal(str(value)))
        return not self._numbers.isdisjoint([number, number * 100])  # 0.07 may be 7 %.

    @cached_property
    def _numbers(self) -> set[Decimal]:
        return {abs(value) for each in readings(self._said, "number", self._locale) for value in each.values}


def _values(data: Any) -> Iterator[str | float]:
    """The texts and numbers in JSON data."""
    if isinstance(data, dict | list):
        for member in data.values() if isinstance(data, dict) else data:
            yield from _values(member)
    elif data is not None and not isinstance(data, bool):
        yield data
