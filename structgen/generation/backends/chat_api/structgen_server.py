"""Our own server. It gets the request and not the plan, so that it weighs values as a local model does."""

from __future__ import annotations

import json
from dataclasses import replace

from structgen.generation.backends.base import Plan
from structgen.generation.backends.chat_api.dialect import Data, Dialect, Transcript
from structgen.generation.backends.chat_api.schemas import response_format
from structgen.generation.backends.connection import member
from structgen.generation.conversation import Message
from structgen.generation.request import Request
from structgen.generation.result import Field, Repair, Reply
from structgen.schema.target import Target
from structgen.schema.toolset import ToolsTarget

_NO_CONTENT = 'root ::= ""'


class StructgenServer(Dialect):
    def bodies(self, plan: Plan) -> list[Data]:
        return (
            super().bodies(plan) if plan.request.target is None else [self._body(plan, plan.request.target)]
        )

    def _body(self, plan: Plan, target: Target) -> Data:
        request, options = plan.request, plan.request.options
        system = [Message("system", options.system)] if options.system else []
        body = self._common(request) | {
            "messages": self._messages([*system, *request.messages, *plan.prompt.correction], request.images),
            "examples": [(text, json.loads(answer)) for text, answer in options.examples],
            "source": request.source,
            "locale": options.locale,
            "text_first": options.text_first,
            "probabilities": options.probabilities,
        }
        if not isinstance(target, ToolsTarget):
            return body | response_format(target.json_schema)
        return body | {
            "tools": [tool.definition() for tool in target.tools.values()],
            "tool_choice": "required" if target.required else "auto",
            "parallel_tool_calls": target.parallel,
            "grammar": _NO_CONTENT,
        }

    def read(self, event: Data, heard: Transcript) -> None:
        super().read(event, heard)
        heard.extras |= member(event, "structgen", dict) or {}
        for choice in event.get("choices", ()):
            for call in choice["delta"].get("tool_calls", ()):
                known = heard.extras.setdefault("calls", {}).setdefault(call["index"], {"arguments": ""})
                known |= call["function"] | {"arguments": known["arguments"] + call["function"]["arguments"]}

    def reply(self, request: Request, heard: Transcript) -> Reply:
        reply = super().reply(request, heard)
        if isinstance(request.target, ToolsTarget):
            given = heard.extras.get("calls", {}).values()
            calls = [{"name": call["name"], "arguments": json.loads(call["arguments"])} for call in given]
            reply = replace(reply, text=json.dumps(calls, ensure_ascii=False))
            if not calls:
                return replace(reply, fields={"": Field(heard.extras.get("no_call_confidence"))})
        fields = {pointer: Field.from_data(each) for pointer, each in heard.extras.get("fields", {}).items()}
        repairs = tuple(Repair(**each) for each in heard.extras.get("repairs", ()))
        return replace(
            reply, fields=fields, truncated=tuple(heard.extras.get("truncated", ())), repairs=repairs
        )
