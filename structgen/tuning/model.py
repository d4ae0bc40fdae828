"""The model of a tuned folder. It gives its base the examples and the scorer, and flags what comes back."""

from __future__ import annotations

import json
import shlex
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias
from weakref import WeakSet

from structgen.compiler import CompiledGrammar
from structgen.errors import ModelError, OptionError, SchemaError
from structgen.generation.choosing.scorer import Scorer
from structgen.generation.conversation import Message
from structgen.generation.driver import plans
from structgen.generation.driver.chunks import with_source
from structgen.generation.driver.jobs import GeneratorJob
from structgen.generation.driver.model import DrivenModel
from structgen.generation.driver.passages import from_passages
from structgen.generation.grounding.mentions import leaves
from structgen.generation.model import Job, LanguageModel, WrapperJob
from structgen.generation.request import Request, json_text
from structgen.generation.result import Result
from structgen.grammar import Grammar
from structgen.tuning.calibration import group_of
from structgen.tuning.encoder import Encoder
from structgen.tuning.examples import Example
from structgen.tuning.folder import ADAPTER, Contents
from structgen.tuning.manifest import Base, Review
from structgen.tuning.passages import Presence, excerpt
from structgen.tuning.thresholds import needs_review
from structgen.tuning.votes import Votes

if TYPE_CHECKING:
    from structgen.llama import Context, Model

Loader: TypeAlias = Callable[[str, Mapping[str, Any]], LanguageModel]


class Learnt(NamedTuple):
    """What is built from a folder's labels when it is first used."""

    examples: tuple[Example, ...]
    """Cut down to their passages, where the folder reads only those."""
    votes: Votes
    scorer: Scorer | None
    model: DrivenModel
    """The base, choosing with that scorer."""


class TunedModel(LanguageModel):
    def __init__(self, name: str, base: DrivenModel, contents: Contents, encoder: Encoder | None) -> None:
        """The base must have the adapter already, if the settings ask for one."""
        self.name, self.path, self.width, self.digest = name, base.path, base.width, contents.digest
        self.n_ctx, self.sees_images = base.n_ctx, base.sees_images
        self.base, self.contents, self._encoder = base, contents, encoder
        self._manifest, self._settings = contents.manifest, contents.manifest.settings
        self._learnt: Learnt | None = None
        self._checked: WeakSet[Grammar] = WeakSet()
        self._lock = threading.Lock()

    @classmethod
    def open(cls, name: str, parameters: Mapping[str, Any], load: Loader) -> Self:
        """The parameters are the base's, with `base` and `encoder` for where those are on this machine."""
        folder, parameters = Path(name).expanduser(), dict(parameters)
        contents = Contents.read(folder)
        manifest = contents.manifest
        encoder_name = str(parameters.pop("encoder", manifest.encoder))
        if parameters.get("adapters") is not None:
            raise OptionError("a tuned folder decides its own adapter; leave adapters= out", path=name)
        if manifest.settings.adapter:
            parameters["adapters"] = folder / ADAPTER
        with ExitStack() as stack:
            base = stack.enter_context(load_base(name, manifest.base, parameters, load))
            encoder = Encoder(encoder_name) if manifest.encoder else None
            if contents.embeddings.shape[1] != (encoder.size if encoder else 0):
                raise ModelError("the embeddings are those of another encoder; tune again", path=name)
            if manifest.review is None:
                warnings.warn(
                    f"{name} was tuned by an earlier structgen, and its thresholds for review no longer "
                    f"hold; fit them again from its own labels with: structgen refit {shlex.quote(name)}",
                    stacklevel=2,
                )
            stack.pop_all()
        return cls(name, base, contents, encoder)

    def start(self, request: Request) -> Job:
        model, ranker = self.learnt(request.grammar).model, self._manifest.ranker
        if ranker is None:
            job = model.start(self._with_examples(request))
        else:
            job = GeneratorJob(
                from_passages(lambda part: model.start(self._with_examples(part)), request, ranker)
            )
        # Plain decoding has other confidences than those that the calibration was fitted on.
        if self._manifest.review is None or not request.options.calibrate:
            return job
        return _ReviewedJob(job, partial(_reviewed, self._manifest.review, request.grammar))

    def render(self, request: Request) -> str:
        return self.base.render(self.prepared(request))

    def check_target(self, grammar: Grammar) -> None:
        self.learnt(grammar)

    def learnt(self, grammar: Grammar) -> Learnt:
        """Raises a `SchemaError` unless the grammar is of the schema that the folder was tuned for."""
        self.check_open()
        with self._lock:
            if grammar not in self._checked:
                if fault := self._manifest.schema.difference(grammar, is_learnt=bool(self._settings.adapter)):
                    raise SchemaError(
                        f"this folder was tuned for another schema: {fault}. Use that schema, which its "
                        "manifest has, or tune again",
                        path=self.name,
                    )
                self._checked.add(grammar)
            assert isinstance(grammar, CompiledGrammar)
            self._learnt = self._learnt or self._learn(grammar)
            return self._learnt

    def _learn(self, grammar: CompiledGrammar) -> Learnt:
        stored, ranker, table = self.contents, self._manifest.ranker, grammar.fields
        examples = tuple(replace(each, input=excerpt(ranker, table, each.input)) for each in stored.examples)
        votes = Votes(table, examples, self._encoder, stored.embeddings)
        if stored.weights is None:
            return Learnt(examples, votes, None, self.base)
        usual = Scorer.of(grammar, _as_pairs(grammar, examples), self._manifest.locale)
        scorer = Scorer(
            stored.weights, (*usual.features, votes, *([Presence(ranker, table)] if ranker else []))
        )
        return Learnt(examples, votes, scorer, self.base.scoring(scorer))

    def prepared(self, request: Request) -> Request:
        """As the base is asked it."""
        self.check_target(request.grammar)
        assert isinstance(request.grammar, CompiledGrammar)
        if ranker := self._manifest.ranker:
            request = with_source(request, excerpt(ranker, request.grammar.fields, request.source))
        return self._with_examples(request)

    def _with_examples(self, request: Request) -> Request:
        """With the folder's options, and as many of its examples as there is room for."""
        (examples, votes, *_), settings, own = self.learnt(request.grammar), self._settings, request.options
        assert isinstance(request.grammar, CompiledGrammar)
        near = votes.nearest(request.source) if settings.retrieved else []
        retrieved = [index for index in near if index >= settings.fixed][: settings.retrieved]
        # The nearest comes last, next to the text, and is the last to give way where room is short.
        chosen = tuple(examples[index] for index in (*range(settings.fixed), *retrieved[::-1]))
        shown = _as_pairs(request.grammar, chosen)
        own = replace(
            own, system=own.system or self._manifest.system, locale=own.locale or self._manifest.locale
        )
        request = replace(request, is_learnt=bool(settings.adapter))
        while True:
            options = replace(own, examples=(*own.examples, *shown))
            prepared = replace(request, options=options, retrieved=min(len(retrieved), len(shown)))
            if not shown or self._has_room(prepared):
                return prepared
            shown = shown[1:]

    def _has_room(self, request: Request) -> bool:
        """A text that may be split needs no room for all of it: half of the context will do."""
        backend, tokens = self.base.backend, request.options.max_tokens
        if request.options.split or request.document:
            blank = replace(request, messages=(Message("user", ""),), source="", document=None)
            if not plans.lacks_room(backend, plans.full_plan(blank), self.n_ctx or 0, 1 / 2):
                return True
        return not plans.lacks_room(backend, plans.full_plan(request), tokens, 1 / 8)

    @property
    def llama(self) -> Model:
        return self.base.llama

    @property
    def context(self) -> Context:
        return self.base.context

    def close(self) -> None:
        super().close()
        self.base.close()
        if self._encoder is not None:
            self._encoder.close()


def load_base(folder: str, base: Base, parameters: Mapping[str, Any], load: Loader) -> DrivenModel:
    """The model that a folder was tuned on. The parameter `base` says where it is now."""
    name = str(parameters.get("base", base.name))
    try:
        model = load(name, {key: value for key, value in parameters.items() if key != "base"})
    except ModelError as error:
        error.message += f" (this is the base of {folder}; --load base=MODEL says where that is now)"
        raise
    if not isinstance(model, DrivenModel) or not base.matches(model):
        model.close()
        raise ModelError(
            f"this folder was tuned on {base.name}, and {name} has other weights; "
            "give the same model with --load base=MODEL, or tune again",
            path=folder,
        )
    return model


def _as_pairs(grammar: CompiledGrammar, examples: tuple[Example, ...]) -> tuple[tuple[str, str], ...]:
    ordered = grammar.target.in_declared_order
    return tuple((each.input, json_text(grammar, ordered(each.expected))) for each in examples)


def _reviewed(review: Review, grammar: Grammar, result: Result[Any]) -> Result[Any]:
    if result.error is not None:
        return result
    assert isinstance(grammar, CompiledGrammar)
    fields, repaired = dict(result.fields), {repair.pointer for repair in result.repairs}
    for pointer, value in leaves(json.loads(result.text)):
        if pointer in fields:
            group = group_of(grammar.fields, pointer, value)
            confidence = review.calibration.probability(group, fields[pointer].confidence)
            confidence = 0.0 if pointer in result.truncated else confidence
            is_flagged = pointer in repaired or needs_review(review.thresholds, group, confidence)
            fields[pointer] = replace(fields[pointer], confidence=confidence, needs_review=is_flagged)
    return replace(result, fields=fields)


class _ReviewedJob(WrapperJob):
    def __init__(self, job: Job, reviewed: Callable[[Result[Any]], Result[Any]]) -> None:
        self._reviewed = reviewed
        super().__init__(job)

    def conclude(self, result: Result[Any]) -> Result[Any]:
        return self._reviewed(result)
