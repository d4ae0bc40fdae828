"""Rules and a vocabulary to token masks. The work is done by the C++ core in `core/`."""

from structgen.matching.branches import Branch, Estimator
from structgen.matching.cursor import Cursor, Program
from structgen.matching.ranking import Ranking, rank, share_of, step_greedily
from structgen.matching.vocabulary import Vocabulary

__all__ = [
    "Branch",
    "Cursor",
    "Estimator",
    "Program",
    "Ranking",
    "Vocabulary",
    "rank",
    "share_of",
    "step_greedily",
]
