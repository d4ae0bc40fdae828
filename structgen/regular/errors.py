"""Why a language could not be built."""

from __future__ import annotations

from structgen.errors import GrammarError, LimitError, StructgenError
from structgen.limits import Limits


class PatternError(GrammarError):
    """A pattern is malformed."""


class PosixClassError(PatternError):
    """A pattern has a POSIX class where its engine would read letters, which cannot be what was meant."""


class ContextError(GrammarError):
    """Whether a text is a token depends on the text on one side of it."""

    def __init__(self, side: str) -> None:
        super().__init__(
            f"a look-around, an anchor or a word boundary in it depends on the text {side} the terminal, "
            "which a grammar cannot see; remove it, and write the white space or punctuation that must "
            "stand there into the rule"
        )


class InexactError(StructgenError):
    """The request is well formed but has no exact answer here. The caller may settle for a looser one."""


class IrregularError(InexactError, GrammarError):
    """A pattern uses something that no finite automaton can do, such as a back-reference."""


class TooLargeError(InexactError, LimitError):
    """A pattern or its automaton is over a limit."""


def too_large(limits: Limits, name: str = "automaton_states", what: str = "the automaton") -> TooLargeError:
    return TooLargeError(limits.exceeded(name, what).message)
