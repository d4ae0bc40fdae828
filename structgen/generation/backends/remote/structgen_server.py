"""Our own server. It gets the request and not the plan, so that it weighs values as a local model does."""

from __future__ import annotations

import json
from dataclasses import replace

from structgen.generation.backends.base import Plan
from structgen.generation.backends.remote.chat_api import ChatApi, ChatReader
from structgen.generation.backends.remote.connection import Data, member
from structgen.generation.backends.remote.schemas import response_format
from structgen.generation.conversation import Message
from structgen.generation.result import Field, Repair, Reply
from structgen.schema.toolset import ToolsTarget

_NO_CONTENT = 'root ::= ""'


class _DetailsReader(ChatReader):
    """Also reads the calls, and the member `structgen`."""

    def __init__(self, plan: Plan, is_wrapped: bool) -> None:
        super().__init__(plan, is_wrapped)
        self._details: Data = {}
        self._calls: dict[int, Data] = {}

    def read(self, event: Data) -> None:
        super().read(event)
        self._details |= member(event, "structgen", dict) or {}
        for choice in event.get("choices", ()):
            for call in choice["delta"].get("tool_calls", ()):
                known = self._calls.setdefault(call["index"], call["function"] | {"arguments": ""})
                known["arguments"] += call["function"]["arguments"]

    def reply(self) -> Reply:
        reply, details = super().reply(), self._details
        if isinstance(self.request.target, ToolsTarget):
            calls = [call | {"arguments": json.loads(call["arguments"])} for call in self._calls.values()]
            reply = replace(reply, text=json.dumps(calls, ensure_ascii=False))
            if not calls:
                return replace(reply, fields={"": Field(details.get("no_call_confidence"))})
        fields = {pointer: Field.from_data(each) for pointer, each in details.get("fields", {}).items()}
        repairs = tuple(Repair(**each) for each in details.get("repairs", ()))
        return replace(reply, fields=fields, truncated=tuple(details.get("truncated", ())), repairs=repairs)


class StructgenServer(ChatApi):
    abilities = replace(ChatApi.abilities, probabilities=True)
    _reader, _needs_logprobs = _DetailsReader, False

    def _bodies(self, plan: Plan) -> list[Data]:
        request, options, target = plan.request, plan.request.options, plan.request.target
        if target is None:
            return super()._bodies(plan)
        system = [Message("system", options.system)] if options.system else []
        body = self._body(request, [*system, *request.messages, *plan.prompt.correction]) | {
            "examples": [(text, json.loads(answer)) for text, answer in options.examples],
            "source": request.source,
            "locale": options.locale,
            "text_first": options.text_first,
            "probabilities": options.probabilities,
        }
        if not isinstance(target, ToolsTarget):
            return [body | response_format(target.json_schema)]
        body["tools"] = [tool.definition() for tool in target.tools.values()]
        body["tool_choice"] = "required" if target.required else "auto"
        return [body | {"parallel_tool_calls": target.parallel, "grammar": _NO_CONTENT}]
