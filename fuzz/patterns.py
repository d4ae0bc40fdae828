"""Fuzz the pattern reader and the automata behind it.

    python -m fuzz.patterns -max_total_time=600 -max_len=80

A pattern has to give a language or one of our errors, and the language has to agree with the engine
whose dialect it is in. Needs `atheris`; the tests run `check` on seeded inputs without it.
"""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress

import regress
from pydantic_core import SchemaError, SchemaValidator

from structgen import gbnf, regular
from structgen.grammar import Grammar
from structgen.limits import Limits

LIMITS = Limits(automaton_states=200, matcher_work=500_000)
PIECES = [
    *"ab0-_ ,\n.^$|?*+()[]{}\\:<>=!é🍎",
    *["(?:", "(?=", "(?!", "(?<=", "(?<!", "(?<n>", "(?P<n>", "(?i:", "(?s:", "(?m)", "(?x)", "[^", "&&"],
    *["{2}", "{0,3}", "{2,}", "{999999999}", "[a-z]", "[:alpha:]", r"\p{Nd}", r"\u0061", r"\ud83c", r"\k<n>"],
    *(f"\\{letter}" for letter in "dDwWsSbBAzZcx012-"),
]
TEXTS = ["", "a", "b", "0", "-", " ", "\n", "é", "aa", "ab", "ba", "a0", "a\n", "a b", "aab", "abab", "-a-"]


def reference(source: str, dialect: str) -> Callable[[str], object] | None:
    """The dialect's own engine, unless it refuses the pattern or might take long over it."""
    if re.search(r"\d{3}|[\ud800-\udfff]", source) or len(re.findall(r"[*+{?]", source)) > 3:
        return None
    with suppress(regress.RegressError, SchemaError, re.error), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if dialect == "ecma":
            return regress.Regex(source, "u").find
        if dialect == "rust":
            return SchemaValidator({"type": "str", "pattern": source}).isinstance_python
        return re.compile(source).search
    return None


def check(data: bytes) -> bool:
    """Whether the input gave a language. Raises on any fault."""
    dialect = ("ecma", "rust", "python")[sum(data[:1]) % 3]
    source = "".join(PIECES[byte % len(PIECES)] if byte > 127 else chr(byte) for byte in data[1:])
    engine = reference(source, dialect)
    with suppress(regular.PatternError, regular.InexactError):
        regular.search(source, "aab", LIMITS)
    try:
        language = regular.pattern(source, dialect=dialect, limits=LIMITS)
    except regular.InexactError:
        return False
    except regular.PosixClassError:  # Refused on purpose: the engine would read it as letters.
        return False
    except regular.PatternError:
        assert engine is None, (dialect, source)
        return False
    if language.is_empty:
        accepts: Callable[[str], bool] = language.matches
    else:
        rules = language.to_rules("root")
        gbnf.check(rules)
        accepts = Grammar(rules).matches
    for text in TEXTS:
        assert accepts(text) == language.matches(text), (dialect, source, text)
        assert engine is None or accepts(text) == bool(engine(text)), (dialect, source, text)
    return True


if __name__ == "__main__":
    from fuzz.running import run

    run(check)
