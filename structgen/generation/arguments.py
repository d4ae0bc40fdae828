"""The arguments of a public call, checked and turned into a model and its requests."""

from __future__ import annotations

import os
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from typing import Any, Literal, TypedDict

from structgen.compiler import CompiledGrammar, KeyOrder, SchemaWarning, Whitespace, compile
from structgen.documents.document import Document
from structgen.errors import OptionError, StructgenError, ValidationError
from structgen.generation.conversation import default_source, read_messages
from structgen.generation.driver.chunks import check_splittable
from structgen.generation.driver.validation import with_fields
from structgen.generation.escalation import Cascade
from structgen.generation.loading import load_behind, resolve_model
from structgen.generation.model import LanguageModel
from structgen.generation.places import as_document, with_texts
from structgen.generation.request import Options, Prompt, PromptLike, Request, as_list, json_text
from structgen.generation.result import Reply
from structgen.generation.seeds import Seeds
from structgen.grammar import Grammar
from structgen.llama.checks import check_kind, check_names
from structgen.llama.images import ImageSource, read_image
from structgen.readings.conventions import conventions
from structgen.sampling import Sampler

_SHORTHAND = ("temperature", "top_k", "top_p", "min_p")
_LAYOUT: dict[str, Any] = {"whitespace": "spaced", "key_order": "declared"}
"""The options that are passed on to `compile`, with their defaults here."""


class Keywords(TypedDict, total=False):
    """The options of every generating call."""

    model: Any
    escalate: Any
    review_below: float
    system: str | None
    examples: Iterable[tuple[str | Document, Any]] | None
    source: str | Document | None
    images: Sequence[ImageSource] | None
    max_tokens: int
    on_limit: Literal["close", "raise"]
    end_loops: bool
    max_retries: int
    validation_context: Any
    think: int | None
    split: bool | Literal["passages"]
    calibrate: bool
    locale: str | None
    text_first: bool
    probabilities: bool
    sampler: Sampler | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    seed: int | None
    whitespace: Whitespace
    key_order: KeyOrder
    masks: Literal["compiled", "llama"]


class Call:
    """All of a call but its prompts. The model is loaded last, so that a mistake costs no download."""

    def __init__(self, target: Any, keywords: Mapping[str, Any]) -> None:
        check_names(keywords, list(Keywords.__annotations__), "option")
        given = {name: value for name, value in keywords.items() if value is not None}
        self.grammar = _grammar(target, {name: given[name] for name in _LAYOUT if name in given})
        self._model, self._larger = given.get("model"), given.get("escalate")
        self._source: str | Document | None = given.get("source")
        self._images = tuple(map(read_image, as_list("images", given.get("images", ()))))
        examples = as_list("examples", given.get("examples", ()))
        given["examples"] = _examples(self.grammar, examples)
        given["example_values"] = tuple(value for _, value in examples)
        if shorthand := {name: given[name] for name in _SHORTHAND if name in given}:
            if "sampler" in given:
                raise OptionError(f"give either sampler or {', '.join(shorthand)}, not both")
            given["sampler"] = Sampler.from_shorthand(**shorthand)
        given["defaults"] = frozenset({"split", "max_tokens"} - given.keys())
        self.options = Options(**{f.name: given[f.name] for f in fields(Options) if f.name in given})
        conventions(self.options.locale)  # An unknown locale is refused here.
        self._seeds = Seeds(self.options)
        for index, example in enumerate(self.options.examples if self._source is None else ()):
            if fault := _missing_from_text(self.grammar, *example, self.options.locale):
                warnings.warn(
                    f"example {index} has a value that its text does not: {fault}. No answer can be like it",
                    SchemaWarning,
                    stacklevel=4,
                )
        if self.options.split:
            check_splittable(self.grammar)

    def model(self) -> LanguageModel:
        first = resolve_model(self._model)
        return Cascade(first, None if self._larger is None else resolve_model(self._larger, load_behind))

    def request(self, prompt: PromptLike) -> Request:
        prompt = prompt if isinstance(prompt, Prompt) else Prompt(prompt)
        documents: list[Document] = []
        messages, images = read_messages(with_texts(prompt.text, documents))
        source = with_texts(self._source if prompt.source is None else prompt.source, documents)
        source = check_kind("source", default_source(messages) if source is None else source, str)
        images += self._images + tuple(map(read_image, as_list("images", prompt.images)))
        seed = prompt.seed
        if seed is None:
            seed = self._seeds.next(messages, source, [image.digest for image in images])
        options = replace(self.options, locale=prompt.locale or self.options.locale, seed=seed)
        conventions(options.locale)
        document = as_document(source, documents)
        return Request(self.grammar, messages, source, images, options, document=document)


@dataclass(frozen=True, slots=True)
class _Keyed:
    """The arguments of `compile`, which need not be hashable, under a key that is."""

    key: Hashable
    target: Any = field(compare=False)
    layout: dict[str, Any] = field(compare=False)


def _grammar(target: Any, layout: Mapping[str, Any]) -> Grammar:
    if isinstance(target, str | Document | Prompt):
        raise OptionError(
            "the first argument is the target and the second the prompt, as in generate(Person, text); "
            "swap them, or pass a schema file as a Path"
        )
    if isinstance(target, Grammar):
        for name, value in layout.items():
            if getattr(target, name, None) != value:
                raise OptionError(f"a grammar has its {name} already; pass {name}= to compile instead")
        return target
    layout, identity = {**_LAYOUT, **layout}, _identity(target)
    if identity is None:
        return compile(target, **layout)
    return _compiled(_Keyed((identity, repr(layout)), target, layout))


@lru_cache(maxsize=64)
def _compiled(given: _Keyed) -> Grammar:
    return compile(given.target, **given.layout)


def _identity(target: Any) -> Hashable | None:
    """None for a target that cannot be known again, as a file can change."""
    if isinstance(target, os.PathLike):
        return None
    try:
        if isinstance(target, dict | bool):
            return repr(target)
        # Types are equal whatever the order of their unions, which their text shows.
        identity = tuple(target) if isinstance(target, list) else target, repr(target)
        hash(identity)
    except (TypeError, ValueError, RecursionError):
        return None
    return identity


def _examples(grammar: Grammar, examples: list[Any]) -> tuple[tuple[str, str], ...]:
    pairs = []
    for index, example in enumerate(examples):
        match example:
            case (str() | Document() as text, value):
                pairs.append((str(text), _answer_text(grammar, value, index)))
            case _:
                raise OptionError(
                    f"example {index} must be a pair of a text and a value, not {example!r:.80}"
                )
    return tuple(pairs)


@lru_cache(maxsize=256)
def _missing_from_text(grammar: Grammar, text: str, answer: str, locale: str | None) -> str | None:
    """What is wrong with the first verbatim or grounded value of an example that its text does not have."""
    if isinstance(grammar, CompiledGrammar) and (grammar.verbatim or grammar.grounded):
        try:
            with_fields(Request(grammar, (), text, (), Options(locale=locale)), Reply(answer))
        except ValidationError as error:
            return str(error.problems[0]).rpartition(";")[0]
    return None


def _answer_text(grammar: Grammar, value: Any, index: int) -> str:
    if not isinstance(grammar, CompiledGrammar):
        return check_kind(f"the value of example {index}", value, str)
    try:
        text = json_text(grammar, grammar.target.dump(value))
    except (StructgenError, TypeError, ValueError) as error:
        raise OptionError(f"the value of example {index} is not one of the target's ({error})") from error
    if mismatch := grammar.mismatch(text):
        before = text.encode(errors="replace")[: mismatch.offset].decode(errors="ignore")
        warnings.warn(
            f"example {index} breaks the schema, which expects {mismatch.expected} after {before[-60:]!r}; "
            "correct it, or the model will try to answer like it",
            SchemaWarning,
            stacklevel=6,
        )
    return text
