"""The body of a chat completion request, as OpenAI defines it, with our extensions.

A member that would change the answer is honoured or refused. Others, such as `user`, are passed over.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from structgen.sampling import LogitBias, RepetitionPenalty, Sampler

_THINK = {"none": 0, "minimal": 64, "low": 256, "medium": 1024, "high": 4096}
_MAX_TOKENS = 4096
_UNSUPPORTED = {
    "logprobs": "read the confidences in the reply's `structgen.fields`",
    "top_logprobs": "read the alternatives in the reply's `structgen.fields`",
    "functions": "use `tools`",
    "function_call": "use `tool_choice`",
    "audio": "this server writes text",
    "web_search_options": "this server fetches nothing",
}


class JsonSchema(BaseModel):
    description: str | None = None
    schema_: dict[str, Any] | bool = Field(alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None
    schema_: dict[str, Any] | None = Field(None, alias="schema", description="As llama-server takes it.")

    def wanted(self) -> dict[str, Any] | bool | None:
        """The schema, or None for plain text."""
        if self.type == "text":
            return None
        if self.json_schema is None:
            return {"type": "object"} if self.schema_ is None else self.schema_
        schema, description = self.json_schema.schema_, self.json_schema.description
        return {"description": description, **schema} if description and isinstance(schema, dict) else schema


class Function(BaseModel):
    name: str = Field(min_length=1)
    description: str | None = None
    parameters: dict[str, Any] | None = None


class Tool(BaseModel):
    type: Literal["function"]
    function: Function


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model_config = ConfigDict(
        extra="allow",
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"messages": [{"role": "user", "content": "Hello"}]}]},
    )

    model: str | None = Field(None, description="Any name means the one model that is served.")
    messages: list[dict[str, Any]] = Field(min_length=1)
    response_format: ResponseFormat | None = None
    tools: list[Tool] | None = None
    tool_choice: Literal["none", "auto", "required"] | Tool | None = None
    parallel_tool_calls: bool | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_completion_tokens: int | None = Field(None, ge=1, description=f"By default {_MAX_TOKENS}.")
    max_tokens: int | None = Field(None, ge=1)
    stop: str | Annotated[list[str], Field(max_length=16)] | None = Field(None, description="For plain text.")
    n: Literal[1] | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high"] | None = None
    temperature: float | None = Field(None, ge=0, le=2, description="By default 0, which is greedy.")
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=0)
    min_p: float | None = Field(None, ge=0, le=1)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    logit_bias: dict[int, float] | None = None
    seed: int | None = None
    grammar: str | None = Field(None, description="An extension: GBNF that the content follows.")
    source: str | None = Field(None, description="An extension: what verbatim fields are copied from.")
    locale: str | None = Field(None, description="An extension: how the source writes numbers and dates.")
    text_first: bool | None = Field(None, description="An extension: put the text before the schema.")
    examples: list[tuple[str, Any]] | None = Field(None, description="An extension: texts and their values.")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for name, remedy in _UNSUPPORTED.items():
            if (self.model_extra or {}).get(name):
                raise ValueError(f"`{name}` is not supported; {remedy}")
        form = self.response_format
        if form and form.type == "json_schema" and form.json_schema is None and form.schema_ is None:
            raise ValueError("a `response_format` of the type json_schema needs its `json_schema`")
        if self.grammar is not None and self.content_schema is not None:
            raise ValueError("give either `grammar` or `response_format`, not both")
        if self.stops and (self.grammar is not None or self.content_schema is not None):
            raise ValueError("`stop` would cut a structured answer short; leave it out")
        if self.needs_call and not self.offered:
            raise ValueError("`tool_choice` asks for a tool that is not in `tools`")
        return self

    @property
    def content_schema(self) -> dict[str, Any] | bool | None:
        return None if self.response_format is None else self.response_format.wanted()

    @property
    def offered(self) -> list[Tool]:
        """The tools that `tool_choice` leaves to the model."""
        if isinstance(choice := self.tool_choice, Tool):
            return [tool for tool in self.tools or () if tool.function.name == choice.function.name]
        return [] if choice == "none" else self.tools or []

    @property
    def needs_call(self) -> bool:
        return self.tool_choice not in (None, "none", "auto")

    @property
    def stops(self) -> list[str]:
        return list(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop or ()))

    def options(self) -> dict[str, Any]:
        """As `structgen.complete` takes them."""
        sampler = Sampler.from_shorthand(self.temperature or 0, self.top_k, self.top_p, self.min_p)
        stages = list(sampler.stages)
        if self.frequency_penalty or self.presence_penalty:
            stages.insert(0, RepetitionPenalty(1, self.frequency_penalty or 0, self.presence_penalty or 0))
        if self.logit_bias:
            stages.insert(0, LogitBias(self.logit_bias))
        return {
            "max_tokens": self.max_completion_tokens or self.max_tokens or _MAX_TOKENS,
            "think": _THINK[self.reasoning_effort or "none"],
            "sampler": Sampler(stages, sampler.selector),
            "seed": self.seed,
            "source": self.source,
            "locale": self.locale,
            "text_first": self.text_first,
        }
