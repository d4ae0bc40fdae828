"""The body of a request to /v1/responses, as OpenAI defines it. The server keeps no state."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from structgen.serve.failures import RequestError
from structgen.serve.protocol import members
from structgen.serve.protocol.members import (
    Data,
    Effort,
    Function,
    Members,
    ParsedRequest,
    Unsupported,
    Verbosity,
)

NO_STATE = "this server keeps no state; send the earlier input and output items themselves in `input`"

_ROLES = ("system", "developer", "user", "assistant")


class FunctionTool(Function):
    type: Literal["function"]
    strict: bool | None = None


FunctionTools = Annotated[list[FunctionTool], BeforeValidator(members.only_functions)]


class AllowedFunctions(BaseModel):
    type: Literal["allowed_tools"]
    mode: Literal["auto", "required"]
    tools: FunctionTools


AnyToolChoice = Annotated[
    members.ToolChoice | FunctionTool | AllowedFunctions, BeforeValidator(members.no_hosted_choice)
]


class TextFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"] = "text"
    name: str | None = None
    description: str | None = None
    schema_: Data | bool | None = Field(default=None, alias="schema")
    strict: bool | None = None


class Text(BaseModel):
    format: TextFormat | None = None
    verbosity: Verbosity | None = None


class Reasoning(BaseModel):
    effort: Effort | None = None


class ResponsesRequest(Members):
    model_config = ConfigDict(json_schema_extra={"examples": [{"input": "Hello"}]})
    unsupported = members.UNSUPPORTED | {
        "previous_response_id": Unsupported(NO_STATE),
        "conversation": Unsupported(NO_STATE),
        "prompt": Unsupported("this server stores no prompts; send `instructions` and `input`"),
        "background": Unsupported("this server keeps no state; wait for the reply, or use `stream`"),
        "context_management": Unsupported("shorten `input` yourself"),
        "response_format": Unsupported("use `text.format`"),
        "reasoning_effort": Unsupported("use `reasoning.effort`"),
        **dict.fromkeys(("max_tokens", "max_completion_tokens"), Unsupported("use `max_output_tokens`")),
        "verbosity": Unsupported("use `text.verbosity`"),
        "logprobs": Unsupported("use `top_logprobs` or `include`"),
        **dict.fromkeys(("messages", "stop"), Unsupported("use /v1/chat/completions")),
        "n": Unsupported("use /v1/chat/completions", (1,)),
    }

    input: str | list[Data] = Field(default_factory=list)
    instructions: str | None = None
    text: Text | None = None
    tools: FunctionTools | None = None
    tool_choice: AnyToolChoice | None = None
    max_output_tokens: int | None = Field(None, ge=1, description=f"By default {members.MAX_TOKENS}.")
    reasoning: Reasoning | None = None
    include: list[str] | None = None
    metadata: dict[str, str] | None = None

    def parse(self) -> ParsedRequest:
        text = self.text or Text()
        form = text.format or TextFormat()
        if form.type == "json_schema" and form.schema_ is None:
            raise members.invalid("text.format", "a `text.format` of the type json_schema needs its `schema`")
        schema = None if form.type == "text" else members.described(form.schema_, form.description)
        constraint = self._constraint(schema, "text.format")
        names, choice = self._choice()
        has_logprobs = bool(self.top_logprobs) or "message.output_text.logprobs" in (self.include or ())
        effort = self.reasoning.effort if self.reasoning else None
        options = self._options(self.max_output_tokens, effort)
        return ParsedRequest(
            messages=self._messages(),
            constraint=constraint,
            tools=members.offered(list(self.tools or ()), names, choice),
            choice=choice,
            parallel=self.parallel_tool_calls is not False and not isinstance(self.tool_choice, FunctionTool),
            logprobs=(self.top_logprobs or 0) if has_logprobs else None,
            stream=bool(self.stream),
            options=members.with_verbosity(options, text.verbosity, constraint),
        )

    def _choice(self) -> tuple[list[str] | None, members.ToolChoice]:
        """The tools that `tool_choice` names, and whether to call them."""
        match self.tool_choice:
            case FunctionTool(name=name):
                return [name], "required"
            case AllowedFunctions(mode=mode, tools=tools):
                return [tool.name for tool in tools], mode
        return None, self.tool_choice or "auto"

    def _messages(self) -> list[Data]:
        messages: list[Data] = [{"role": "system", "content": self.instructions}] if self.instructions else []
        items = [{"role": "user", "content": self.input}] if isinstance(self.input, str) else self.input
        for index, item in enumerate(items):
            _add(item, f"input.{index}", messages)
        if not messages:
            raise members.invalid("input", "`input` must be a text, or a list with at least one message")
        return messages


def _add(item: Data, param: str, messages: list[Data]) -> None:
    """An input item as a chat message. Calls join the turn of the assistant's that they follow."""
    match {"type": "message" if "role" in item else "item_reference", **item}:
        case {"type": "message", "role": role, "content": content} if role in _ROLES:
            messages.append({"role": role, "content": _content(content, f"{param}.content")})
        case {"type": "function_call", "name": str(name), "arguments": str(arguments), "call_id": str(key)}:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            call = {"id": key, "function": {"name": name, "arguments": arguments}}
            messages[-1].setdefault("tool_calls", []).append(call)
        case {"type": "function_call_output", "call_id": str(key), "output": output}:
            content = _content(output, f"{param}.output")
            messages.append({"role": "tool", "tool_call_id": key, "content": content})
        case {"type": "reasoning"}:  # Chat templates leave out past reasoning too.
            pass
        case {"type": "item_reference"} if "id" in item:
            raise RequestError(400, "unsupported_value", f"{param} refers to an item, but {NO_STATE}", param)
        case _:
            raise members.invalid(
                param,
                f"{param} is {item!r:.80}; send a message with `role` and `content`, a `function_call` with "
                "`call_id`, `name` and `arguments`, or a `function_call_output` with `call_id` and `output`",
            )


def _content(given: Any, param: str) -> str | list[Data]:
    if isinstance(given, str):
        return given
    if not isinstance(given, list):
        raise members.invalid(param, f"{param} must be a text or a list of parts")
    return [_part(part, f"{param}.{index}") for index, part in enumerate(given)]


def _part(part: Any, param: str) -> Data:
    match part:
        case {"text": str(text)} | {"refusal": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)}:
            return {"type": "image_url", "image_url": url}
    remedy = "send an `input_text`, or an `input_image` with a data: URL as its `image_url`"
    raise RequestError(400, "unsupported_value", f"{param} is {part!r:.80}; {remedy}", param)
