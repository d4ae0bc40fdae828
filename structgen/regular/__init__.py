"""Regular languages over code points: patterns, words and numeric ranges, their algebra, and their rules.

Build a `Language` with `pattern`, `words` or `numbers`; combine it with `intersect`, `union`, `subtract`,
`complement` and, last, `with_lengths`; then call `to_rules`. Every result is exact. Where it cannot be,
the step that builds it raises an `InexactError`, so that the caller can fall back and say so.
"""

from structgen.regular.automaton import Automaton
from structgen.regular.errors import (
    ContextError,
    InexactError,
    IrregularError,
    PatternError,
    PosixClassError,
    TooLargeError,
)
from structgen.regular.language import ANY, NONE, Language, starting_with, utf8_lengths, words
from structgen.regular.lexing import Neighbours, by_extension, tokens, without_look_arounds
from structgen.regular.numeric import decimals, numbers
from structgen.regular.patterns import composed, pattern, search, superset

__all__ = [
    "ANY",
    "NONE",
    "Automaton",
    "ContextError",
    "InexactError",
    "IrregularError",
    "Language",
    "Neighbours",
    "PatternError",
    "PosixClassError",
    "TooLargeError",
    "by_extension",
    "composed",
    "decimals",
    "numbers",
    "pattern",
    "search",
    "starting_with",
    "superset",
    "tokens",
    "utf8_lengths",
    "without_look_arounds",
    "words",
]
