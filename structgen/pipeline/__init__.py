"""Many records at once: extract them into a file, score them against labels, and tune a model on those.

Scoring needs only the standard library. What runs a model is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from structgen.pipeline.metrics.comparers import Comparer
from structgen.pipeline.outcomes import Summary
from structgen.pipeline.scoring import Score, score

__all__ = ["Comparer", "Score", "Summary", "evaluate", "extract", "refit", "score", "tune"]

if TYPE_CHECKING:
    from structgen.pipeline.evaluation import evaluate
    from structgen.pipeline.extraction import extract
    from structgen.tuning.entry import refit, tune
else:

    def __getattr__(name: str) -> object:
        modules = {"evaluate": ".evaluation", "extract": ".extraction"}
        modules |= dict.fromkeys(["refit", "tune"], "structgen.tuning.entry")
        if name in modules:
            return getattr(import_module(modules[name], __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
