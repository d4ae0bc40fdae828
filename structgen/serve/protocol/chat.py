"""The body of a chat completion request, as OpenAI defines it."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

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


class JsonSchema(BaseModel):
    description: str | None = None
    schema_: Data | bool | None = Field(None, alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None
    schema_: Data | None = Field(None, alias="schema", description="As llama-server takes it.")

    def wanted(self) -> Data | bool | None:
        """The schema, or None for plain text."""
        if self.type == "text":
            return None
        if self.json_schema is not None:
            return members.described(self.json_schema.schema_, self.json_schema.description)
        if self.type == "json_schema" and self.schema_ is None:
            message = "a `response_format` of the type json_schema needs its `json_schema`"
            raise members.invalid("response_format", message)
        return members.described(self.schema_, None)


class Tool(BaseModel):
    type: Literal["function"]
    function: Function


Tools = Annotated[list[Tool], BeforeValidator(members.only_functions)]


class Allowed(BaseModel):
    mode: Literal["auto", "required"]
    tools: Tools


class AllowedTools(BaseModel):
    type: Literal["allowed_tools"]
    allowed_tools: Allowed


AnyToolChoice = Annotated[members.ToolChoice | Tool | AllowedTools, BeforeValidator(members.no_hosted_choice)]


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(Members):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"messages": [{"role": "user", "content": "Hello"}]}]}
    )
    unsupported = members.UNSUPPORTED | {
        "functions": Unsupported("use `tools`"),
        "function_call": Unsupported("use `tool_choice`"),
        "audio": Unsupported("this server writes text"),
        "modalities": Unsupported("this server writes text", ([], ["text"])),
        "web_search_options": Unsupported("this server fetches nothing", ()),
        "reasoning": Unsupported("use `reasoning_effort`"),
        "max_output_tokens": Unsupported("use `max_completion_tokens`"),
        **dict.fromkeys(("input", "instructions", "text"), Unsupported("use /v1/responses")),
    }

    messages: list[Data] = Field(min_length=1)
    response_format: ResponseFormat | None = None
    tools: Tools | None = None
    tool_choice: AnyToolChoice | None = None
    stream_options: StreamOptions | None = None
    max_completion_tokens: int | None = Field(None, ge=1, description=f"By default {members.MAX_TOKENS}.")
    max_tokens: int | None = Field(None, ge=1)
    stop: str | Annotated[list[str], Field(max_length=16)] | None = Field(None, description="For plain text.")
    n: int | None = Field(None, ge=1, le=128)
    logprobs: bool | None = None
    reasoning_effort: Effort | None = None
    verbosity: Verbosity | None = None

    def parse(self) -> ParsedRequest:
        schema = self.response_format.wanted() if self.response_format else None
        constraint = self._constraint(schema, "response_format")
        stops = tuple(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop or ()))
        if stops and constraint:
            raise members.invalid("stop", "`stop` would cut a structured answer short; leave it out")
        if self.top_logprobs and not self.logprobs:
            raise members.invalid("top_logprobs", "`top_logprobs` needs `logprobs` to be true")
        named, choice = self._choice()
        names = None if named is None else [tool.function.name for tool in named]
        limit = self.max_completion_tokens or self.max_tokens
        options = self._options(limit, self.reasoning_effort)
        return ParsedRequest(
            messages=self.messages,
            constraint=constraint,
            tools=members.offered([tool.function for tool in self.tools or ()], names, choice),
            choice=choice,
            parallel=self.parallel_tool_calls is not False and not isinstance(self.tool_choice, Tool),
            stops=stops,
            count=self.n or 1,
            logprobs=(self.top_logprobs or 0) if self.logprobs else None,
            stream=bool(self.stream),
            options=members.with_verbosity(options, self.verbosity, constraint),
        )

    def _choice(self) -> tuple[list[Tool] | None, members.ToolChoice]:
        """The tools that `tool_choice` names, and whether to call them."""
        match self.tool_choice:
            case Tool() as tool:
                return [tool], "required"
            case AllowedTools(allowed_tools=allowed):
                return allowed.tools, allowed.mode
        return None, self.tool_choice or "auto"
