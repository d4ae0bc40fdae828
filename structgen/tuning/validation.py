"""Cross-validation: each fold is answered by a model that has learnt nothing from its labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from structgen.compiler import CompiledGrammar
from structgen.errors import ModelError
from structgen.generation.grounding.mentions import leaves
from structgen.generation.model import LanguageModel
from structgen.pipeline.evaluation import Judge
from structgen.pipeline.outcomes import Outcome
from structgen.pipeline.scoring import RecordScore, Score
from structgen.pipeline.task import Task
from structgen.tuning.calibration import Calibration, Leaf, group_of
from structgen.tuning.dataset import Item
from structgen.tuning.examples import values_at
from structgen.tuning.report import Progress, Stage


class Trial:
    """The answers of one way of running the model, fold by fold. Only a person's labels are scored."""

    def __init__(
        self, name: str, task: Task, judge: Judge, folds: Sequence[Sequence[Item]], progress: Progress
    ) -> None:
        self._name, self._task, self._judge, self._progress = name, task, judge, progress
        self._folds = [[item.label for item in fold if not item.label.by_model] for fold in folds]
        self._records: list[RecordScore] = []
        self._leaves: list[dict[str, Leaf]] = []
        """For each record, by pointer."""
        self._fold_of: list[int] = []
        self.folds_done = 0

    def run_fold(self, model: LanguageModel) -> None:
        labels = self._folds[self.folds_done]
        stage = Stage(f"testing {self._name}", len(self._records), sum(map(len, self._folds)))
        self._progress(stage)
        with replace(self._task, model=model, load_options={}).started() as engine:
            for label, outcome in zip(labels, engine.outcomes(each.record for each in labels), strict=True):
                if outcome.model_failed:
                    raise ModelError(f"the model failed on record {outcome.id}: {outcome.error}")
                score = self._judge.score(label, outcome)
                self._leaves.append(dict(self._judged(outcome, score)) if outcome.error is None else {})
                self._records.append(score)
                self._fold_of.append(self.folds_done)
                self._progress(replace(stage, done=len(self._records)))
        self.folds_done += 1

    @property
    def score(self) -> Score:
        return Score(tuple(self._records), self._judge.aligner)

    def calibration(self, without_fold: int | None = None) -> Calibration:
        folds = zip(self._fold_of, self._leaves, strict=True)
        return Calibration.fit([leaf for fold, own in folds if fold != without_fold for leaf in own.values()])

    def calibrated(self) -> tuple[Score, list[Leaf]]:
        """With the confidences that a calibration fitted on the other folds gives."""
        calibrations = [self.calibration(fold) for fold in range(self.folds_done)]
        records, found = [], list[Leaf]()
        for record, own, fold in zip(self._records, self._leaves, self._fold_of, strict=True):
            shares: dict[str | None, float] = {
                pointer: calibrations[fold].probability(leaf.group, leaf.confidence)
                for pointer, leaf in own.items()
            }
            shares |= dict.fromkeys(record.truncated, 0.0)
            found += (leaf._replace(confidence=shares[pointer]) for pointer, leaf in own.items())
            comparisons = (replace(each, confidence=shares.get(each.pointer)) for each in record.comparisons)
            records.append(replace(record, comparisons=tuple(comparisons)))
        return Score(tuple(records), self._judge.aligner), found

    def _judged(self, outcome: Outcome, score: RecordScore) -> Iterator[tuple[str, Leaf]]:
        grammar, verdicts = (
            self._task.recipe.grammar,
            {each.pointer: each.correct for each in score.comparisons},
        )
        assert isinstance(grammar, CompiledGrammar)
        confidences = {
            at: known["confidence"] for at, known in outcome.fields.items() if "confidence" in known
        }
        for pointer, value in leaves(outcome.value):
            if pointer in confidences or not confidences:  # A default that validation filled in has none.
                # Scoring has no leaf for an empty list or object.
                is_right = verdicts.get(pointer, not any(values_at(score.expected, pointer)))
                group = group_of(grammar.fields, pointer, value)
                yield pointer, Leaf(len(self._records), group, confidences.get(pointer), is_right)
