"""What a pipeline is to do with each record, and the engine that does it through `generate_many`.

A task holds no native handle of its own, so it can be sent to another process and started there.
"""

from __future__ import annotations

import json
import os
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import structgen
from structgen.compiler import CompiledGrammar, FieldTable
from structgen.documents import Document
from structgen.errors import (
    InputError,
    ModelError,
    OptionError,
    StructgenError,
    TruncationWarning,
    ValidationError,
)
from structgen.generation.arguments import Call
from structgen.generation.driver.model import DrivenModel
from structgen.generation.loading import is_url, named, resolve_model
from structgen.generation.model import LanguageModel
from structgen.generation.request import Prompt, target_of
from structgen.generation.result import Result
from structgen.generation.seeds import Seeds
from structgen.grammar import Grammar
from structgen.limits import DEFAULT_LIMITS, Limits
from structgen.llama.files.digest import weights_digest
from structgen.pipeline.fingerprints import as_given, digest, essential_schema, file_digest
from structgen.pipeline.inputs.documents import recognized
from structgen.pipeline.inputs.frames import is_frame
from structgen.pipeline.inputs.records import Layout, Record
from structgen.pipeline.labels import read_labels
from structgen.pipeline.labels.checks import as_answer
from structgen.pipeline.metrics.values import plain
from structgen.pipeline.outcomes import Outcome

IMAGE_PROMPT = "Extract the data from this image."

_WAITING_RECORDS = 1000


class Recipe:
    """A grammar that is pickled as the arguments that compile it."""

    def __init__(self, target: Any, keywords: Mapping[str, Any]) -> None:
        self.target, self._keywords = target, keywords
        self.grammar: Grammar = structgen.compile(target, **keywords)
        self._compiled = target_of(self.grammar)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe, (self.target, self._keywords)

    @property
    def schema(self) -> Any:
        """None for a hand-written grammar."""
        return self._compiled and self._compiled.json_schema

    @property
    def fields(self) -> FieldTable | None:
        return self.grammar.fields if isinstance(self.grammar, CompiledGrammar) else None

    def dump(self, value: Any) -> Any:
        return self._compiled.dump(value) if self._compiled else plain(value)

    def digest(self, *, exact: bool = False) -> str:
        """Of what the user gave, since a newer compiler may spell its grammar differently.

        The first release took it of the `exact` schema, with its defaults.
        """
        schema = self.schema if exact else essential_schema(self.schema)
        layout = [self._keywords.get("whitespace"), bool(self._keywords.get("additional_properties"))]
        if getattr(self.grammar, "key_order", None) == "any":  # Version 1 has no entry for the default.
            layout.append("any key order")
        return digest([json.dumps(schema), *layout] if self._compiled else self.grammar.written)


@dataclass(frozen=True, slots=True)
class Task:
    recipe: Recipe
    model: Any
    """None for the default model."""
    load_options: Mapping[str, Any]
    options: Mapping[str, Any]

    @classmethod
    def create(
        cls,
        target: Any,
        options: Mapping[str, Any],
        load_options: Mapping[str, Any] | None,
        limits: Limits | None,
        field: str = "input",
    ) -> Task:
        """A file of examples has its texts under `field`, or under `input`."""
        options = dict(options)
        keywords = {"whitespace": options.get("whitespace") or "spaced", "limits": limits}
        keywords["key_order"] = options.get("key_order") or "declared"
        model = options.pop("model", None)
        if load_options and not isinstance(model, str | os.PathLike | None):
            raise OptionError("load_options are for a model that is given by name, but this one is loaded")
        recipe = target if isinstance(target, Recipe) else Recipe(target, keywords)
        if isinstance(examples := options.get("examples"), str | os.PathLike) or is_frame(examples):
            options["examples"] = _examples(
                recipe, options, Layout(field=field, limits=limits or DEFAULT_LIMITS)
            )
        for name in ("examples", "images"):  # They are read more than once.
            if isinstance(options.get(name), Iterator):
                options[name] = list(options[name])
        Call(recipe.grammar, options)  # A wrong option must cost neither a download nor an output.
        return cls(recipe, named(model), load_options or {}, options)

    def seeded(self, records: Iterable[Record]) -> Iterator[Record]:
        """Each with its seed in the whole run, so that neither resuming nor Ray makes equal records alike."""
        if self.options.get("seed") is None:
            return iter(records)
        seeds = Seeds(Call(self.recipe.grammar, self.options).options)
        return (
            each if each.file else replace(each, seed=seeds.next(each.text, each.image)) for each in records
        )

    def options_digest(self, *, exact: bool = False) -> str:
        """Of the options that bear on the values. The first release took it of the `exact` examples."""
        options = {name: value for name, value in self.options.items() if name != "masks"}
        if not exact:
            options = {name: as_given(value) for name, value in options.items() if value is not None}
        return digest(options)

    @contextmanager
    def started(self, threads: Callable[[], int] | None = None) -> Iterator[Engine]:
        """A model that needs parameters of its own is loaded for this run, and closed after it."""
        is_local_name = isinstance(self.model, str | os.PathLike | None) and not is_url(self.model or "")
        parameters = {**({"n_threads": threads()} if threads and is_local_name else {}), **self.load_options}
        with ExitStack() as stack:
            if parameters:
                model = stack.enter_context(structgen.load(self.model, **parameters))
            else:
                model = resolve_model(self.model)
            model.check_target(self.recipe.grammar)
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore", TruncationWarning)  # Each outcome says so itself.
            yield Engine(self, model)


@dataclass(frozen=True, slots=True)
class Engine:
    task: Task
    model: LanguageModel

    def model_digests(self) -> tuple[str, str]:
        """Today's and the first release's. Weights and adapters may move, but not change."""
        if isinstance(self.model, DrivenModel) and (served := self.model.backend.served):
            return digest([self.model.name, served]), digest(self.model.name)
        if self.model.digest or self.model.path is None:
            return (self.model.digest or digest(self.model.name),) * 2
        adapters = [(weights_digest(each.path), scale) for each, scale in self.model.context.adapters.items()]
        return digest([weights_digest(self.model.path), adapters]), file_digest(self.model.path)

    def complete(self, prompt: str | Document) -> Outcome:
        """One prompt, whose failure is raised."""
        result = structgen.complete(self.task.recipe.grammar, prompt, model=self.model, **self.task.options)
        return self._success(Record(1, str(prompt)), result)

    def outcomes(self, records: Iterable[Record]) -> Generator[Outcome, None, None]:
        """One for each record, lazily and in order. Records that could not be read never reach the model."""
        unread = iter(records) if self.model.sees_images else map(recognized, records)
        waiting: deque[Record] = deque()
        more = True

        def prompts() -> Iterator[Prompt]:
            nonlocal more
            for record in unread:
                waiting.append(record)
                if record.error is None:
                    yield _prompt(record)
                if len(waiting) > _WAITING_RECORDS:  # A long run of bad records must not pile up.
                    return
            more = False

        while more:
            grammar, options = self.task.recipe.grammar, self.task.options
            for result in structgen.generate_many(grammar, prompts(), model=self.model, **options):
                while (record := waiting.popleft()).error is not None:
                    yield _failure(record, record.error)
                try:
                    outcome = self._success(record, result)
                except ValidationError as error:
                    fields = self._fields(result)
                    outcome = _outcome(record, error=str(error), rejected=error.rejected, fields=fields)
                except StructgenError as error:
                    outcome = _failure(record, error)
                yield replace(outcome, model=result.model)
            yield from (_failure(record, record.error) for record in waiting if record.error)
            waiting.clear()

    def _success(self, record: Record, result: Result[Any]) -> Outcome:
        return _outcome(
            record,
            result.warnings,
            value=self.task.recipe.dump(result.value),
            truncated=tuple(result.truncated),
            repaired=tuple(repair.pointer for repair in result.repairs),
            review=tuple(pointer for pointer, field in result.fields.items() if field.needs_review),
            fields=self._fields(result),
        )

    def _fields(self, result: Result[Any]) -> dict[str, dict[str, Any]]:
        fields = {pointer: data for pointer, field in result.fields.items() if (data := field.to_data())}
        for data in fields.values():
            if "boxes" in data:
                data["page"] = data["boxes"][0]["page"]
        return fields


def _examples(recipe: Recipe, options: Mapping[str, Any], layout: Layout) -> list[tuple[str, Any]]:
    locale, context = options.get("locale"), options.get("validation_context")
    labels = read_labels(options["examples"], recipe.grammar, layout, locale=locale, context=context)
    for label in labels.checked():
        if not label.is_complete:
            message = "the example lacks a required field, and the model would learn that; fill it in"
            raise InputError(message, path=labels.name, line=label.line)
    table = recipe.fields
    return [
        (each.record.text, as_answer(each.expected, table) if table else each.expected)
        for each in labels.items
    ]


def _prompt(record: Record) -> Prompt:
    images = [] if record.image is None else [record.image]
    return Prompt(
        record.document or record.text or IMAGE_PROMPT * len(images),
        images=images,
        locale=record.locale,
        seed=record.seed,
    )


def _failure(record: Record, error: StructgenError) -> Outcome:
    return _outcome(record, error=str(error), model_failed=isinstance(error, ModelError))


def _outcome(record: Record, warnings: Sequence[str] = (), **parts: Any) -> Outcome:
    text = record.text if record.text and record.image is None else None
    warning = "; ".join(warnings or (record.document.warnings if record.document else ())) or None
    return Outcome(record.id, record.digest, text=text, warning=warning, **parts)
