"""One run of tuning: walk the labels, fit the weights, test them against plain examples, keep the better."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import fmean

import numpy as np

from structgen.compiler import CompiledGrammar
from structgen.documents.ranker import Ranker
from structgen.errors import InputError
from structgen.generation.choosing.fitting import Features, fit
from structgen.generation.choosing.weights import Weights
from structgen.generation.driver.chunks import with_source
from structgen.generation.driver.model import DrivenModel
from structgen.generation.grounding.mentions import leaves
from structgen.pipeline.evaluation import Judge
from structgen.pipeline.task import Task
from structgen.tuning import thresholds
from structgen.tuning.dataset import Dataset, Item
from structgen.tuning.encoder import Encoder
from structgen.tuning.folder import ADAPTER, REPORT, Contents, adapter_digest, starting_weights
from structgen.tuning.lora.sequences import training_sequence
from structgen.tuning.manifest import Base, Manifest, Method, Review, Schema, Settings
from structgen.tuning.model import TunedModel
from structgen.tuning.neighbours import Vector
from structgen.tuning.passages import excerpt, fit_ranker
from structgen.tuning.report import Progress, Stage, TuningReport, gain, gain_interval
from structgen.tuning.validation import Trial
from structgen.tuning.workspace import Workspace

_FIXED, _FIXED_CHARACTERS = 8, 8000
_MOST_RETRIEVED, _RETRIEVED_CHARACTERS = 4, 700
"""Retrieved examples are evaluated anew for each record, and fixed ones once."""
_SLOTS_A_FOLD = 400
"""A fold's labels are walked until they have given so many choices. More hardly move the weights."""
_FEWEST_COMPARED = 30
_SEQUENCES_SEEN, _FEWEST_EPOCHS, _MOST_EPOCHS = 700, 2, 8
_UNTEACHABLE = "the text is too long for the context, or the grammar has no way to write the label"


@dataclass
class Tuner:
    task: Task
    dataset: Dataset
    judge: Judge
    base: DrivenModel
    workspace: Workspace
    method: Method
    seed: int
    precision: float
    progress: Progress
    encoder: Encoder | None = None
    notes: list[str] = field(default_factory=list)
    _rankers: dict[tuple[Item, ...], Ranker] = field(default_factory=dict)

    @property
    def grammar(self) -> CompiledGrammar:
        assert isinstance(self.task.recipe.grammar, CompiledGrammar)
        return self.task.recipe.grammar

    @cached_property
    def _folds(self) -> list[list[Item]]:
        return self.dataset.folds(for_adapter=self.method == "lora")

    def train_adapter(self, epochs: int | None) -> None:
        """By default there are as many epochs as it takes to see a certain number of records."""
        from structgen.tuning.lora.trainer import train

        items, sequences = self._without([item for fold in self._folds for item in fold]), []
        ranker = self._ranker(items)
        for done, item in enumerate(items):
            self.progress(Stage("following the labels through the grammar", done, len(items)))
            request = with_source(item.request, excerpt(ranker, self.grammar.fields, item.example.input))
            if found := training_sequence(self.base, request, item.answer):
                sequences.append(found)
            else:
                self.notes.append(f"The adapter did not learn from {item.place}: {_UNTEACHABLE}.")
        if not sequences:
            raise InputError(f"the adapter can learn from no label: in each, {_UNTEACHABLE}")
        assert self.base.path is not None
        train(
            self.base.path,
            sequences,
            self.workspace.unfinished / ADAPTER,
            identity=str(self._manifest.base.weights),
            epochs=epochs
            or min(max(math.ceil(_SEQUENCES_SEEN / len(sequences)), _FEWEST_EPOCHS), _MOST_EPOCHS),
            seed=self.seed,
            threads=self.base.context.n_threads_batch,
            progress=lambda done, total: self.progress(Stage("training the adapter", done, total)),
        )

    def run(self, *, must_keep: bool = False) -> TuningReport:
        """With the method lora, the adapter is in the workspace already."""
        start = starting_weights(has_adapter=self.method == "lora") if self.base.path else None
        slots = self._walk(start) if start else [[] for _ in self._folds]
        tuned = Trial("what was learnt", self.task, self.judge, self._folds, self.progress)
        for fold, own in zip(self._folds, slots, strict=True):
            weights = _fitted([each for each in slots if each is not own], start)
            tuned.run_fold(self._model(self._tuned(fold, weights)))
        plain = self._try_plain_examples(tuned)

        # A tie goes to what was learnt, which may hold a class that is too rare to be in the folds.
        is_kept = must_keep or gain(plain.score, tuned.score) >= 0
        kept, contents = (
            (tuned, self._tuned((), _fitted(slots, start))) if is_kept else (plain, self._plain(()))
        )
        score, leaves = kept.calibrated()
        review = Review(
            self.precision, kept.calibration(), thresholds.choose_thresholds(leaves, self.precision)
        )
        contents = replace(contents, manifest=replace(contents.manifest, review=review))
        before, after = (plain.score, score) if is_kept else (score, tuned.score)
        report = TuningReport.of(self.workspace.folder, contents, before, after, leaves, is_kept=is_kept)
        report = replace(report, problems=self.dataset.problems, notes=(*self.notes, *report.notes))
        files = {**contents.files(), REPORT: report.to_html().encode()}
        self.workspace.publish(files, keeps_adapter=bool(contents.manifest.settings.adapter))
        return report

    def _walk(self, start: Weights) -> list[list[Features]]:
        """For each fold, the features of its choices, as a model that has not seen the fold computes them.

        The weights decide which candidates the model reads to their end. So each fold is walked with those
        that the folds before it give, which are closer to the final ones than `start` is.
        """
        slots: list[list[Features]] = []
        walked = [_first_items(fold) for fold in self._folds]
        self.progress(stage := Stage("reading the labels", 0, sum(map(len, walked))))
        for fold, items in zip(self._folds, walked, strict=True):
            model = self._model(self._tuned(fold, _fitted(slots, start)))
            *_, scorer, scoring = model.learnt(self.grammar)
            assert scorer is not None
            slots.append([])
            for observations in scoring.walk([(model.prepared(item.request), item.answer) for item in items]):
                slots[-1] += (Features.of(each, scorer) for each in observations)
                self.progress(stage := replace(stage, done=stage.done + 1))
        return slots

    def _try_plain_examples(self, tuned: Trial) -> Trial:
        """Fold by fold, until they are clearly behind."""
        plain = Trial("plain examples", self.task, self.judge, self._folds, self.progress)
        for fold in self._folds:
            plain.run_fold(self._model(self._plain(fold)))
            score = plain.score
            if len(score.records) >= _FEWEST_COMPARED and gain_interval(score, tuned.score)[0] > 0:
                break
        return plain

    def _plain(self, held_out: Collection[Item]) -> Contents:
        """The base model with a few of the labels as its examples."""
        others = self._without(held_out)
        fixed, room = list[Item](), _FIXED_CHARACTERS
        for item in others:
            if len(fixed) < _FIXED and self._sizes[item] <= room:
                fixed.append(item)
                room -= self._sizes[item]
        items = [*fixed, *(item for item in others if item not in fixed)]
        manifest = replace(self._manifest, settings=Settings(fixed=len(fixed)), encoder=None)
        examples = tuple(item.example for item in items)
        return Contents(manifest, examples, np.zeros((len(items), 0), np.float32), None)

    def _tuned(self, held_out: Collection[Item], weights: Weights | None) -> Contents:
        plain = self._plain(held_out)
        if self.method == "lora":
            settings = Settings(adapter=adapter_digest(self.workspace.unfinished / ADAPTER))
        else:
            fitting = round(_RETRIEVED_CHARACTERS / fmean(self._sizes.values()))
            fewest = int(weights is None)  # A server learns from the other labels in no other way.
            settings = replace(plain.manifest.settings, retrieved=min(max(fitting, fewest), _MOST_RETRIEVED))
        embeddings = np.stack([self._embeddings[example.input] for example in plain.examples])
        manifest = replace(self._manifest, settings=settings, ranker=self._ranker(self._without(held_out)))
        return Contents(manifest, plain.examples, embeddings, weights)

    def _without(self, held_out: Collection[Item]) -> tuple[Item, ...]:
        left_out = set(held_out)
        return tuple(item for item in self.dataset.items if item not in left_out)

    def _ranker(self, items: tuple[Item, ...]) -> Ranker | None:
        if self._manifest.ranker and items not in self._rankers:
            labels = ((item.example.input, item.example.expected) for item in items)
            self._rankers[items] = fit_ranker(self.grammar.fields, labels, self._manifest.locale)
        return self._rankers.get(items)

    def _model(self, contents: Contents) -> TunedModel:
        if self.method == "lora":
            adapters = [self.workspace.unfinished / ADAPTER] if contents.manifest.settings.adapter else []
            self.base.context.set_adapters(adapters)
        return TunedModel(
            self.base.name, self.base, contents, self.encoder if contents.manifest.encoder else None
        )

    @cached_property
    def _embeddings(self) -> dict[str, Vector]:
        embed = self.encoder.embed if self.encoder else lambda _: np.zeros(0, np.float32)
        return {item.example.input: embed(item.example.input) for item in self.dataset.items}

    @cached_property
    def _sizes(self) -> dict[Item, int]:
        """The characters that each would take as an example."""
        read = partial(excerpt, self._manifest.ranker, self.grammar.fields)
        return {item: len(read(item.example.input)) + len(item.answer) for item in self.dataset.items}

    @cached_property
    def _manifest(self) -> Manifest:
        return Manifest(
            method=self.method,
            seed=self.seed,
            base=Base.of(self.base),
            settings=Settings(),
            system=self.task.options.get("system"),
            locale=self.task.options.get("locale"),
            encoder=self.encoder.name if self.encoder else None,
            schema=Schema.of(self.grammar),
            ranker=Ranker() if self.task.options.get("split") == "passages" else None,
        )


def _fitted(folds: Sequence[Sequence[Features]], start: Weights | None) -> Weights | None:
    """A server gives no logits, so it has no weights."""
    return start and fit([each for fold in folds for each in fold], start=start, by_field=True)


def _first_items(fold: Sequence[Item]) -> Sequence[Item]:
    counts = np.cumsum([len(list(leaves(item.example.expected))) for item in fold])
    return fold[: int(np.searchsorted(counts, _SLOTS_A_FOLD)) + 1]
