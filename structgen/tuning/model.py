"""The model of a tuned folder. It prepares each request for its base, and calibrates what comes back."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

from structgen.compiler import CompiledGrammar
from structgen.errors import ModelError, OptionError, SchemaError
from structgen.generation.driver import plans
from structgen.generation.driver.model import DrivenModel
from structgen.generation.model import Job, LanguageModel
from structgen.generation.request import Request, json_text
from structgen.generation.result import Result, Usage
from structgen.grammar import Grammar
from structgen.tuning.calibration import doubtful, evidence
from structgen.tuning.encoder import Encoder
from structgen.tuning.folder import ADAPTER, Contents
from structgen.tuning.manifest import Base
from structgen.tuning.priors import Beliefs, Priors

if TYPE_CHECKING:
    from structgen.llama import Context, Model


class TunedModel(LanguageModel):
    def __init__(self, name: str, base: DrivenModel, contents: Contents, encoder: Encoder | None) -> None:
        """The base must have the adapter already, if the settings ask for one."""
        self.name, self.path, self.width = name, base.path, base.width
        self.n_ctx, self.sees_images = base.n_ctx, base.sees_images
        self.base, self.contents, self._encoder = base, contents, encoder
        self._manifest, self._settings = contents.manifest, contents.manifest.settings
        self._priors: WeakKeyDictionary[Grammar, Priors] = WeakKeyDictionary()
        """For each grammar that has been found to be of the folder's schema."""
        self._lock = threading.Lock()

    @classmethod
    def open(
        cls, name: str, parameters: Mapping[str, Any], load: Callable[[str, Mapping[str, Any]], LanguageModel]
    ) -> Self:
        """The parameters are the base's, with `base` and `encoder` for where those are on this machine."""
        folder, parameters = Path(name).expanduser(), dict(parameters)
        contents = Contents.read(folder)
        manifest = contents.manifest
        base_name = str(parameters.pop("base", manifest.base.name))
        encoder_name = str(parameters.pop("encoder", manifest.encoder))
        if parameters.get("adapters") is not None:
            raise OptionError("a tuned folder decides its own adapter; leave adapters= out", path=name)
        if manifest.settings.adapter:
            parameters["adapters"] = folder / ADAPTER
        with ExitStack() as stack:
            try:
                base = stack.enter_context(load(base_name, parameters))
            except ModelError as error:
                error.message += f" (this is the base of {name}; --load base=MODEL says where that is now)"
                raise
            if not isinstance(base, DrivenModel) or Base.of(base).weights != manifest.base.weights:
                raise ModelError(
                    f"this folder was tuned on {manifest.base.name}, and {base_name} has other weights; "
                    "give the same model with --load base=MODEL, or tune again",
                    path=name,
                )
            encoder = Encoder(encoder_name) if manifest.encoder else None
            if contents.embeddings.shape[1] != (encoder.size if encoder else 0):
                raise ModelError("the embeddings are those of another encoder; tune again", path=name)
            stack.pop_all()
        model = cls(name, base, contents, encoder)
        model.digest = contents.digest(folder)
        return model

    def start(self, request: Request) -> Job:
        prepared, beliefs = self._prepared(request)
        return _CalibratedJob(self.base.start(prepared), partial(self._calibrated, request, beliefs))

    def render(self, request: Request) -> str:
        return self.base.render(self._prepared(request)[0])

    def priors(self, grammar: Grammar) -> Priors:
        """Raises a `SchemaError` unless the grammar is of the schema that the folder was tuned for."""
        with self._lock:
            if grammar not in self._priors:
                if fault := self._manifest.schema.difference(grammar, is_learnt=self._settings.adapter):
                    raise SchemaError(
                        f"this folder was tuned for another schema: {fault}. Use that schema, which its "
                        "manifest has, or tune again",
                        path=self.name,
                    )
                assert isinstance(grammar, CompiledGrammar)
                stored, votes = self.contents, self._manifest.votes
                self._priors[grammar] = next(iter(self._priors.values()), None) or Priors(
                    grammar.fields, stored.examples, votes, stored.tagger, self._encoder, stored.embeddings
                )
            return self._priors[grammar]

    def check_target(self, grammar: Grammar) -> None:
        self.priors(grammar)

    def _prepared(self, request: Request) -> tuple[Request, Beliefs]:
        self.check_open()
        priors, settings, grammar = self.priors(request.grammar), self._settings, request.grammar
        assert isinstance(grammar, CompiledGrammar)
        similarity = priors.similarity(request.source)
        beliefs = priors.beliefs(request.source, similarity)
        near = priors.neighbours(similarity, settings.fixed + settings.retrieved)
        retrieved = [index for index in near if index >= settings.fixed][: settings.retrieved]
        # The nearest comes last, next to the text, and is the last to give way where room is short.
        chosen = [priors.examples[index] for index in (*range(settings.fixed), *reversed(retrieved))]
        ordered = grammar.target.in_declared_order
        shown = [(each.input, json_text(grammar, ordered(each.expected))) for each in chosen]
        own = replace(request.options, system=request.options.system or self._manifest.system)
        request = replace(request, is_learnt=settings.adapter)
        while True:
            options = replace(own, examples=(*own.examples, *shown))
            prepared = replace(request, options=options, retrieved=min(len(retrieved), len(shown)))
            if not shown or own.split or not self._lacks_room(prepared):
                return prepared, beliefs
            del shown[0]

    def _lacks_room(self, request: Request) -> bool:
        plan = plans.full_plan(request)
        return plans.lacks_room(self.base.backend, plan, request.options.max_tokens, 1 / 8)

    def _calibrated(self, request: Request, beliefs: Beliefs, result: Result[Any]) -> Result[Any]:
        calibration, grammar = self._manifest.calibration, request.grammar
        if result.error is not None or calibration is None:
            return result
        assert isinstance(grammar, CompiledGrammar)
        data, raw = json.loads(result.text), {at: field.confidence for at, field in result.fields.items()}
        confidences = {
            pointer: 0.0 if pointer in result.truncated else calibration.probability(leaf)
            for pointer, leaf in evidence(grammar.fields, data, raw, beliefs)
        }
        flagged = doubtful(grammar.fields, data, confidences, self._manifest.thresholds)
        fields = {
            pointer: replace(field, confidence=confidences[pointer], needs_review=pointer in flagged)
            for pointer, field in result.fields.items()
        }
        return replace(result, fields=fields)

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


class _CalibratedJob(Job):
    def __init__(self, job: Job, calibrated: Callable[[Result[Any]], Result[Any]]) -> None:
        self._job, self._calibrated = job, calibrated
        self._settle()

    @property
    def text(self) -> str:
        return self._job.text

    @property
    def usage(self) -> Usage:
        return self._job.usage

    def advance(self) -> None:
        self._job.advance()
        self._settle()

    def poll(self) -> None:
        self._job.poll()
        self._settle()

    def cancel(self) -> None:
        self._job.cancel()

    def _settle(self) -> None:
        if self.result is None and self._job.result is not None:
            self.result = self._calibrated(self._job.result)
