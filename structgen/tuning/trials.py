"""Runs the model on the held-out records under several settings, and picks one by cross-validation.

Model time is the cost of tuning, so a record is run again only where other settings could change it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from structgen.compiler import CompiledGrammar
from structgen.errors import ModelError
from structgen.pipeline.evaluation import Judge
from structgen.pipeline.labels import Label
from structgen.pipeline.outcomes import Outcome
from structgen.pipeline.scoring import Counts, RecordScore, Score
from structgen.pipeline.task import Task
from structgen.tuning.calibration import Calibration, evidence
from structgen.tuning.examples import values_at
from structgen.tuning.manifest import Settings
from structgen.tuning.model import TunedModel
from structgen.tuning.priors import Beliefs
from structgen.tuning.reliability import Judged, Rated, fit_calibration
from structgen.tuning.report import Progress, Stage

_FOLDS = 5
_HANDICAP = 0.005
"""The F1 by which settings have to beat those that were tried before them."""
_RETRIEVAL_HANDICAP = 0.03
"""More where they add examples to an adapter's prompt, which makes each record about twice as slow."""


class Run(NamedTuple):
    outcome: Outcome
    score: RecordScore
    settings: Settings
    """Those that it was run with. It may stand in for others."""


class Validated(NamedTuple):
    """Each record with the settings and the calibration that the other folds chose."""

    score: Score
    leaves: list[Rated]


class Trials:
    def __init__(
        self,
        task: Task,
        labels: Sequence[Label],
        beliefs: Sequence[Beliefs],
        judge: Judge,
        model_for: Callable[[Settings], TunedModel],
        progress: Progress,
    ) -> None:
        self._task, self._labels, self._beliefs, self._judge = task, labels, beliefs, judge
        self._model_for, self._progress = model_for, progress
        self._everyone = range(len(labels))
        self._runs: dict[Settings, dict[int, Run]] = {}

    def complete(self, settings: Settings) -> None:
        """Run each record that has not been run with just these settings."""
        runs = self._runs.setdefault(settings, {})
        self._run(settings, [i for i in self._everyone if i not in runs or runs[i].settings != settings])

    def climb(self, settings: Settings, strengths: Sequence[float]) -> list[Settings]:
        """Try rising strengths. An answer that the priors agree with stays so when they get stronger."""
        ladder = [replace(settings, strength=strength) for strength in strengths]
        self.complete(ladder[0])
        for weaker, stronger in pairwise(ladder):
            runs = self._runs[stronger] = dict(self._runs[weaker])
            self._run(stronger, [i for i in runs if not self._beliefs[i].agree_with(runs[i].outcome.value)])
        return ladder

    def may_win(self, settings: Settings, candidates: Sequence[Settings]) -> bool:
        """Try settings on the records that the best candidate gets wrong, and only then on the others."""
        runs = self._runs[settings] = dict(self._runs[self.best(candidates)])
        self._run(settings, [index for index in runs if not runs[index].score.exact])
        if self.best([*candidates, settings]) != settings:
            return False
        self.complete(settings)
        return True

    def best(self, candidates: Sequence[Settings], among: Sequence[int] | None = None) -> Settings:
        def merit(settings: Settings) -> float:
            runs = (self._runs[settings][index] for index in among or self._everyone)
            f1 = sum((run.score.counts for run in runs), Counts()).f1
            is_slower = settings.adapter and settings.retrieved > 0
            return f1 - _HANDICAP * candidates.index(settings) - _RETRIEVAL_HANDICAP * is_slower

        return max(candidates, key=merit)

    def calibration(self, settings: Settings, among: Sequence[int] | None = None) -> Calibration:
        leaves = [leaf for i in among or self._everyone for _, leaf in self._judged(settings, i)]
        return fit_calibration(leaves, settings.strength)

    def validated(self, candidates: Sequence[Settings]) -> Validated:
        scores: dict[int, RecordScore] = {}
        leaves: list[Rated] = []
        for fold in range(min(_FOLDS, len(self._labels))):
            others = [index for index in self._everyone if index % _FOLDS != fold]
            settings = self.best(candidates, others)
            calibration = self.calibration(settings, others)
            for index in self._everyone[fold::_FOLDS]:
                outcome = self._runs[settings][index].outcome
                fields = dict(outcome.fields)
                for pointer, (leaf, is_right) in self._judged(settings, index):
                    leaves.append(Rated(leaf.group, calibration.probability(leaf), is_right))
                    fields[pointer] = {**fields.get(pointer, {}), "confidence": leaves[-1].confidence}
                scores[index] = self._judge.score(self._labels[index], replace(outcome, fields=fields))
        return Validated(Score(tuple(scores[index] for index in self._everyone), self._judge.aligner), leaves)

    def _run(self, settings: Settings, indices: Sequence[int]) -> None:
        if not indices:
            return
        stage = Stage(f"trying {settings}", 0, len(indices))
        self._progress(stage)
        with replace(self._task, model=self._model_for(settings), load_options={}).started() as engine:
            outcomes = engine.outcomes(self._labels[index].record for index in indices)
            for done, (index, outcome) in enumerate(zip(indices, outcomes, strict=True), start=1):
                if outcome.model_failed:
                    raise ModelError(f"the model failed on record {outcome.id}: {outcome.error}")
                self._runs[settings][index] = Run(
                    outcome, self._judge.score(self._labels[index], outcome), settings
                )
                self._progress(replace(stage, done=done))

    def _judged(self, settings: Settings, index: int) -> Iterator[tuple[str, Judged]]:
        """The leaves of an answer that its label says something about, by pointer."""
        outcome, score, _ = self._runs[settings][index]
        if outcome.error is not None:
            return
        grammar = self._task.recipe.grammar
        assert isinstance(grammar, CompiledGrammar)
        verdicts = {leaf.pointer: leaf.correct for leaf in score.comparisons}
        confidences = {pointer: known.get("confidence") for pointer, known in outcome.fields.items()}
        for pointer, leaf in evidence(grammar.fields, outcome.value, confidences, self._beliefs[index]):
            # Scoring has no leaf for an empty list or object.
            labelled = [not value for value in values_at(score.expected, pointer)]
            if pointer in verdicts or (labelled and not any(values_at(outcome.value, pointer))):
                yield pointer, Judged(leaf, verdicts[pointer] if pointer in verdicts else labelled[0])
