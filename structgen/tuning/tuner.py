"""One run of tuning: learn from the training part, try it on the held-out part, and keep the best."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from structgen.compiler import CompiledGrammar
from structgen.errors import InputError, ModelError
from structgen.generation.arguments import Call
from structgen.generation.driver.model import DrivenModel
from structgen.generation.request import json_text
from structgen.pipeline.evaluation import Judge
from structgen.pipeline.task import Task
from structgen.tuning import fitting, reliability
from structgen.tuning.dataset import Dataset, Item
from structgen.tuning.encoder import DEFAULT_ENCODER, Encoder
from structgen.tuning.examples import Example, all_fields, is_choice
from structgen.tuning.folder import ADAPTER, Contents
from structgen.tuning.lora.sequences import training_sequence
from structgen.tuning.manifest import Base, Manifest, Method, Schema, Settings
from structgen.tuning.model import TunedModel
from structgen.tuning.priors import Priors, Vote
from structgen.tuning.report import Progress, Stage, TuningReport
from structgen.tuning.trials import Trials
from structgen.tuning.workspace import publish

_STRENGTHS = {"examples": (2.0, 6.0), "lora": (0.0, 0.5, 1.0, 2.0, 6.0)}
_SEQUENCES_SEEN = 700
_MOST_EPOCHS = 8
"""By default there are as many epochs as it takes to see so many sequences, from 2 up to this."""


@dataclass(kw_only=True)
class Tuner:
    task: Task
    grammar: CompiledGrammar
    dataset: Dataset
    judge: Judge
    base: DrivenModel
    method: Method
    seed: int
    epochs: int | None
    progress: Progress
    unfinished: Path
    encoder: Encoder | None = None
    notes: tuple[str, ...] = ()

    def load_encoder(self, name: str) -> None:
        """Only a vote uses one. The default is a convenience, so a machine that is offline does without."""
        if any(map(is_choice, all_fields(self.grammar.fields).values())):
            try:
                self.encoder = Encoder(name)
            except ModelError as error:
                if name != DEFAULT_ENCODER:
                    raise
                self.notes += (f"Texts are compared by their words alone, for lack of the encoder: {error}",)

    def run(self) -> TuningReport:
        table, dataset, untuned = self.grammar.fields, self.dataset, Settings()
        self.progress(Stage("fitting the priors", 0, 1))
        training = [item.example for item in dataset.training]
        fixed = fitting.representative(table, training)
        votes = fitting.fit_votes(Priors(table, training, {}, None, self.encoder))
        contents, priors = self._contents(fixed, training, votes)
        retrieved = fitting.retrieval_count(table, priors)
        if self.method == "lora":
            self._train(dataset.training)

        labels = [item.label for item in dataset.held_out]
        texts = [label.record.text for label in labels]
        beliefs = [priors.beliefs(text, priors.similarity(text)) for text in texts]
        trials = Trials(
            self.task, labels, beliefs, self.judge, lambda s: self._model(contents, s), self.progress
        )
        trials.complete(untuned)
        has_hints = self.base.path is not None and any(beliefs)
        strengths = _STRENGTHS[self.method] if has_hints else (0.0,)
        if self.method == "lora":
            candidates = trials.climb(Settings(adapter=True), strengths)
            with_examples = replace(trials.best(candidates), retrieved=retrieved)
            candidates += [with_examples] * trials.may_win(with_examples, candidates)
        else:
            candidates = trials.climb(Settings(fixed=len(fixed), retrieved=retrieved), strengths)
        trials.complete(best := trials.best(candidates))
        before, after = trials.validated([untuned]), trials.validated(candidates)
        settings, leaves = (
            (best, after.leaves) if after.score.f1 > before.score.f1 else (untuned, before.leaves)
        )

        self.progress(Stage("fitting the priors on all labels", 0, 1))
        contents, _ = self._contents(fixed, [*training, *(item.example for item in dataset.held_out)], votes)
        report = TuningReport(
            folder=self.unfinished.parent,
            before=before.score,
            after=after.score,
            settings=str(settings),
            labels=len(contents.examples),
            calibration_error=reliability.calibration_error(leaves),
            thresholds=reliability.thresholds(leaves),
            problems=dataset.problems,
            notes=(*self.notes, "The folder's examples and priors now include the held-out records."),
        )
        manifest = replace(
            contents.manifest,
            settings=settings,
            calibration=trials.calibration(settings),
            thresholds={group: found.confidence for group, found in report.thresholds.items()},
        )
        publish(self.unfinished, replace(contents, manifest=manifest), report.to_html())
        return report

    def _contents(
        self, fixed: Sequence[Example], examples: Sequence[Example], votes: Mapping[str, Vote]
    ) -> tuple[Contents, Priors]:
        examples = (*fixed, *(example for example in examples if example not in fixed))
        encoder = self.encoder if any(vote.semantic_share for vote in votes.values()) else None
        tagger = fitting.fit_tagger(self.grammar.fields, examples)
        priors = Priors(self.grammar.fields, examples, votes, tagger, encoder)
        manifest = Manifest(
            method=self.method,
            seed=self.seed,
            base=Base.of(self.base),
            settings=Settings(),
            system=self.task.options.get("system"),
            encoder=encoder.name if encoder else None,
            votes=dict(votes),
            thresholds={},
            schema=Schema.of(self.grammar),
        )
        return Contents(manifest, examples, tagger, priors.embeddings), priors

    def _model(self, contents: Contents, settings: Settings) -> TunedModel:
        if self.method == "lora":
            self.base.context.set_adapters([self.unfinished / ADAPTER] * settings.adapter)
        contents = replace(contents, manifest=replace(contents.manifest, settings=settings))
        return TunedModel(
            self.base.name, self.base, contents, self.encoder if contents.manifest.encoder else None
        )

    def _train(self, items: Sequence[Item]) -> None:
        from structgen.tuning.lora.trainer import train

        call, sequences = Call(self.grammar, self.task.options), []
        for done, item in enumerate(items):
            self.progress(Stage("following the labels through the grammar", done, len(items)))
            answer = json_text(self.grammar, item.example.expected)
            if found := training_sequence(self.base, call.request(item.example.input), answer):
                sequences.append(found)
            else:
                self.notes += (f"The adapter did not learn from {item.place}: {_UNTEACHABLE}.",)
        if not sequences:
            raise InputError(f"the adapter can learn from no label: in each, {_UNTEACHABLE}")
        assert self.base.path is not None
        train(
            self.base.path,
            sequences,
            self.unfinished / ADAPTER,
            identity=str(Base.of(self.base).weights),
            epochs=self.epochs or min(max(math.ceil(_SEQUENCES_SEEN / len(sequences)), 2), _MOST_EPOCHS),
            seed=self.seed,
            threads=self.base.context.n_threads_batch,
            progress=lambda done, total: self.progress(Stage("training the adapter", done, total)),
        )


_UNTEACHABLE = "the text is too long for the context, or the grammar has no way to write the label"
