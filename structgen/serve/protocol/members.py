"""What the requests of the chat route and of /v1/responses have in common.

A member that would change the answer is honoured or refused. Others, such as `user`, are passed over.
"""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator

from structgen.sampling import LogitBias, RepetitionPenalty, Sampler
from structgen.serve.failures import RequestError
from structgen.serve.worker import Kind

Data: TypeAlias = dict[str, Any]
Effort: TypeAlias = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Verbosity: TypeAlias = Literal["low", "medium", "high"]
ToolChoice: TypeAlias = Literal["none", "auto", "required"]

MAX_TOKENS = 4096

_THINK = {"none": 0, "minimal": 64, "low": 256, "medium": 1024, "high": 4096, "xhigh": 8192, "max": 16384}
_VERBOSITY = {"low": "Keep your answers short.", "high": "Answer in detail."}

_CONSTRAINTS: dict[str, Kind] = {
    **dict.fromkeys(("grammar", "ebnf", "guided_grammar", "structured_outputs.grammar"), "gbnf"),
    **dict.fromkeys(("json_schema", "guided_json", "structured_outputs.json"), "schema"),
    **dict.fromkeys(("regex", "guided_regex", "structured_outputs.regex"), "regex"),
    **dict.fromkeys(("guided_choice", "structured_outputs.choice"), "choice"),
}
"""As llama-server, vLLM and SGLang take them."""


class Unsupported(NamedTuple):
    remedy: str
    neutral: tuple[Any, ...] = (0, "", [], {})
    """The values that change nothing, beside null."""


_LEAVE_OUT = "leave it out"
_SEND_A_SCHEMA = "send a JSON Schema or a `grammar`"
UNSUPPORTED = {
    "moderation": Unsupported("this server moderates nothing"),
    **dict.fromkeys(("format", "structural_tag", "nvext"), Unsupported(_SEND_A_SCHEMA)),
    **dict.fromkeys(("grammar_lazy", "grammar_triggers"), Unsupported("a grammar holds from the start")),
    **dict.fromkeys(("stop_token_ids", "stop_regex"), Unsupported("use `stop`")),
    **dict.fromkeys(("bad_words", "allowed_token_ids"), Unsupported("use `logit_bias` or a `grammar`")),
    **dict.fromkeys(("n_probs", "prompt_logprobs"), Unsupported("use `top_logprobs`")),
    **dict.fromkeys(("best_of", "n_cmpl", "typical_p", "length_penalty"), Unsupported(_LEAVE_OUT, (1,))),
    **dict.fromkeys(("n_predict", "truncate_prompt_tokens", "top_n_sigma"), Unsupported(_LEAVE_OUT, (-1,))),
    **dict.fromkeys(
        (
            *("chat_template", "continue_final_message", "ignore_eos", "min_tokens", "use_beam_search"),
            *("mirostat", "dry_multiplier", "xtc_probability", "dynatemp_range", "samplers", "lora", "top_a"),
            *("include_stop_str_in_output", "guided_whitespace_pattern", "documents", "echo", "system"),
            *("min_new_tokens", "max_new_tokens", "no_stop_trim", "logits_processors"),
        ),
        Unsupported(_LEAVE_OUT),
    ),
    "add_generation_prompt": Unsupported(_LEAVE_OUT, (True,)),
    **dict.fromkeys(
        ("chat_template_kwargs", "think", "thinking", "enable_thinking", "thinking_budget_tokens"),
        Unsupported("set the effort of reasoning", (0, {}, {"enable_thinking": False}, {"type": "disabled"})),
    ),
}
_NAMES_A_CONSTRAINT = re.compile("grammar|schema|json|regex")
"""Servers keep adding such members. To pass one over would give free text where a format was asked for."""


class Constraint(NamedTuple):
    """What the content has to follow."""

    kind: Kind
    given: Any
    param: str
    """The member of the request that holds it."""


class Function(BaseModel):
    name: str = Field(min_length=1)
    description: str | None = None
    parameters: Data | None = None

    def definition(self) -> Data:
        return self.model_dump(include=set(Function.model_fields), exclude_none=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class ParsedRequest:
    """A request in the one form that both routes are answered from."""

    messages: list[Data]
    """As the chat route has them."""
    constraint: Constraint | None = None
    tools: list[Function] = field(default_factory=list)
    """Those that the model is shown."""
    choice: ToolChoice = "auto"
    parallel: bool = True
    stops: tuple[str, ...] = ()
    count: int = 1
    """Of answers."""
    logprobs: int | None = None
    """If those of the content's tokens are wanted: their `top_logprobs`."""
    stream: bool = False
    options: Data
    """As `structgen.complete` takes them."""


class Members(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)
    unsupported: ClassVar[Mapping[str, Unsupported]] = UNSUPPORTED

    model: str | None = Field(None, description="Any name means the one model that is served.")
    stream: bool | None = None
    parallel_tool_calls: bool | None = None
    top_logprobs: int | None = Field(None, ge=0, le=20)
    temperature: float | None = Field(None, ge=0, le=2, description="By default 0, which is greedy.")
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=-1)
    min_p: float | None = Field(None, ge=0, le=1)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    repetition_penalty: float | None = Field(None, gt=0)
    repeat_penalty: float | None = Field(None, gt=0, description="llama-server's name for the same.")
    logit_bias: dict[int, float] | None = None
    seed: int | None = None
    grammar: str | None = Field(None, description="An extension: GBNF that the content follows.")
    source: str | None = Field(None, description="An extension: what verbatim fields are copied from.")
    locale: str | None = Field(None, description="An extension: how the source writes numbers and dates.")
    text_first: bool | None = Field(None, description="An extension: put the text before the schema.")
    examples: list[tuple[str, Any]] | None = Field(None, description="An extension: texts and their values.")
    probabilities: bool | None = Field(None, description="An extension: weigh every option of an enum.")

    @model_validator(mode="after")
    def _refuse_unsupported(self) -> Self:
        for name, value in (self.model_extra or {}).items():
            known = self.unsupported.get(name)
            if not known and name not in _CONSTRAINTS and _NAMES_A_CONSTRAINT.search(name):
                known = Unsupported(_SEND_A_SCHEMA)
            if known and value not in (None, *known.neutral):
                raise unsupported(name, known.remedy)
        return self

    @abstractmethod
    def parse(self) -> ParsedRequest:
        """Raises a `RequestError` where members contradict each other."""

    def _constraint(self, schema: Data | bool | None, param: str) -> Constraint | None:
        """The route's own `schema`, or else what is given in another server's way."""
        found = [*([] if schema is None else [Constraint("schema", schema, param)]), *self._constraints()]
        if len(found) > 1:
            raise invalid(found[1].param, f"give either `{found[0].param}` or `{found[1].param}`, not both")
        return found[0] if found else None

    def _constraints(self) -> Iterator[Constraint]:
        given = {"grammar": self.grammar, **(self.model_extra or {})}
        if not isinstance(nested := given.pop("structured_outputs", None) or {}, dict):
            raise invalid("structured_outputs", "`structured_outputs` must be an object")
        for name, value in nested.items():
            if (param := f"structured_outputs.{name}") in _CONSTRAINTS:
                given[param] = value
            elif value:
                raise unsupported(param, _SEND_A_SCHEMA)
        for name, kind in _CONSTRAINTS.items():
            if given.get(name) is not None:
                yield Constraint(kind, given[name], name)

    def _options(self, limit: int | None, effort: Effort | None) -> Data:
        """`limit` is for the reasoning and the answer together. The answer gets at least half of it."""
        think = _THINK[effort or "none"] if limit is None else min(_THINK[effort or "none"], limit // 2)
        return {
            "max_tokens": MAX_TOKENS if limit is None else limit - think,
            "think": think,
            "sampler": self._sampler(),
            "seed": self.seed,
            "source": self.source,
            "locale": self.locale,
            "text_first": self.text_first,
            "examples": self.examples,
            "probabilities": self.probabilities,
        }

    def _sampler(self) -> Sampler:
        top_k = None if self.top_k == -1 else self.top_k
        sampler = Sampler.from_shorthand(self.temperature or 0, top_k, self.top_p, self.min_p)
        stages = list(sampler.stages)
        repeat = self.repetition_penalty or self.repeat_penalty or 1
        if repeat != 1 or self.frequency_penalty or self.presence_penalty:
            stages.insert(
                0, RepetitionPenalty(repeat, self.frequency_penalty or 0, self.presence_penalty or 0)
            )
        if self.logit_bias:
            stages.insert(0, LogitBias(self.logit_bias))
        return Sampler(stages, sampler.selector)


def offered(tools: list[Function], names: list[str] | None, choice: ToolChoice) -> list[Function]:
    """The tools that `tool_choice` names, or without `names` all of them."""
    if missing := set(names or ()) - {tool.name for tool in tools}:
        raise invalid("tool_choice", f"`tool_choice` names {min(missing)!r:.80}, which is not in `tools`")
    if any((tool.parameters or {}).get("type", "object") != "object" for tool in tools):
        raise invalid("tools", "the `parameters` of a tool must be of the type 'object'")
    chosen = [tool for tool in tools if names is None or tool.name in names]
    if choice == "required" and not chosen:
        raise invalid("tool_choice", "`tool_choice` asks for a call, and there are no `tools`")
    return chosen


def described(schema: Data | bool | None, description: str | None) -> Data | bool:
    """A format's schema with its description. Without a schema, it is any object."""
    schema = {"type": "object"} if schema is None else schema
    return {"description": description, **schema} if description and isinstance(schema, dict) else schema


def with_verbosity(options: Data, verbosity: Verbosity | None, constraint: Constraint | None) -> Data:
    """Only free text has a length to choose."""
    return options | {"system": None if constraint else _VERBOSITY.get(verbosity or "medium")}


def only_functions(tools: Any) -> Any:
    """Before Pydantic reads a list of tools, so that a hosted one gets a remedy."""
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict) and (kind := tool.get("type", "function")) != "function":
            remedy = (
                "this server runs no tools; describe it as a tool of the type `function`, and run it yourself"
            )
            raise RequestError(
                400, "unsupported_value", f"a tool has the type {kind!r:.40}: {remedy}", "tools"
            )
    return tools


def no_hosted_choice(choice: Any) -> Any:
    """The same for a `tool_choice`."""
    if isinstance(choice, dict) and choice.get("type") != "allowed_tools":
        only_functions([choice])
    return choice


def invalid(param: str, message: str) -> RequestError:
    return RequestError(400, "invalid_value", message, param)


def unsupported(param: str, remedy: str) -> RequestError:
    return RequestError(400, "unsupported_parameter", f"`{param}` is not supported; {remedy}", param)
