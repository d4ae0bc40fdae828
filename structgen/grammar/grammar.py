"""A language of texts, with everything that can be done with it that needs no model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from structgen.errors import GrammarError, OptionError
from structgen.gbnf import parse, render
from structgen.gbnf.nodes import ANY_CHARACTER, ROOT, Expression, Literal, Rules, Token, repeat
from structgen.gbnf.rewriting import Draft
from structgen.grammar.mismatch import Mismatch, find_mismatch
from structgen.grammar.samples import TextSampler
from structgen.limits import DEFAULT_LIMITS, Limits
from structgen.matching import Cursor, Program


@dataclass(frozen=True, slots=True)
class Unenforced:
    """A keyword of a schema that the grammar does not enforce, and that is checked after decoding."""

    pointer: str
    keyword: str
    reason: str


class Grammar:
    """The set of texts that a model may write.

    Get one from `structgen.compile`, or from `from_gbnf`, `from_regex` or `from_lark`. Its `unenforced` lists
    the keywords of a schema that it leaves to validation. A grammar never changes, and threads may share it.
    """

    def __init__(
        self,
        rules: Rules,
        unenforced: Iterable[Unenforced] = (),
        limits: Limits | None = None,
        written: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(rules, Mapping):
            raise OptionError("make a grammar with Grammar.from_gbnf, from_regex or from_lark")
        self.rules = rules
        self.unenforced = tuple(unenforced)
        self.limits = _checked_limits(limits)
        self.written = written or {}
        """What the user wrote. Stored files go by it, as a later release may make other rules of it."""

    @staticmethod
    def from_gbnf(text: str, *, limits: Limits | None = None) -> Grammar:
        """The grammar that `text` describes in llama.cpp's format."""
        rules = parse(_checked_source(text), _checked_limits(limits))
        return Grammar(rules, limits=limits, written={"gbnf": _plain_lines(text)})

    @staticmethod
    def from_regex(pattern: str, *, limits: Limits | None = None) -> Grammar:
        """The texts that an ECMA-262 pattern matches from their start to their end."""
        from structgen import regular

        language = regular.pattern(_checked_source(pattern), search=False, limits=_checked_limits(limits))
        if language.is_empty:
            raise GrammarError(
                "the pattern matches no text; look for an anchor or look-ahead that cannot hold"
            )
        return Grammar(language.to_rules(ROOT), limits=limits, written={"regex": pattern})

    @staticmethod
    def from_lark(text: str, *, start: str = "start", limits: Limits | None = None) -> Grammar:
        """The texts that the rule `start` of a Lark grammar describes."""
        from structgen.grammar.lark_import import import_lark

        rules = import_lark(_checked_source(text), start, _checked_limits(limits))
        return Grammar(rules, limits=limits, written={"lark": _plain_lines(text), "start": start})

    @cached_property
    def gbnf(self) -> str:
        """GBNF that stock llama.cpp loads, and gives the same meaning."""
        return render(self.rules)

    @cached_property
    def program(self) -> Program:
        return Program(self.rules, self.limits)

    def matches(self, text: str | bytes) -> bool:
        """Whether the whole of `text` is in the language."""
        cursor = Cursor(self._for_text.program)
        return cursor.accept_bytes(_encoded(text)) and cursor.is_complete

    def mismatch(self, text: str | bytes) -> Mismatch | None:
        """Where `text` first departs from the language and what was expected there; None if it matches."""
        return find_mismatch(Cursor(self._for_text.program), _encoded(text))

    def sample(self, seed: int = 0) -> str:
        """A random text of the language. One seed always gives the same text."""
        if type(seed) is not int:
            raise OptionError(f"the seed must be an integer, not {seed!r}")
        return self._for_text._sampler.sample(seed)

    @cached_property
    def _sampler(self) -> TextSampler:
        return TextSampler(self.rules, self.limits)

    @property
    def _for_text(self) -> Grammar:
        return self._without_terminals if self.program.has_terminals else self

    @cached_property
    def _without_terminals(self) -> Grammar:
        draft = Draft(self.rules)
        draft.rewrite(Token, _terminal_as_text)
        return Grammar(draft.rules, limits=self.limits)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.rules):,} rule{'s' * (len(self.rules) != 1)}>"

    def __getstate__(self) -> dict[str, Any]:
        derived = ("program", "_sampler", "_without_terminals")
        return {name: value for name, value in vars(self).items() if name not in derived}


def _terminal_as_text(rule: str, node: Token) -> Expression:
    """Without a vocabulary, a named token is its text, and any other token could be any text."""
    if node.negated:
        return repeat(ANY_CHARACTER, 1)
    if isinstance(node.token, str):
        return Literal(node.token)
    raise GrammarError(
        f"the rule {rule} names a token by its id, which has no text without a vocabulary; use a Matcher"
    )


def _checked_source(text: str) -> str:
    if not isinstance(text, str):
        raise OptionError(f"expected the grammar's text, not {type(text).__name__}; read a file first")
    return text


def _plain_lines(text: str) -> str:
    """The same in every checkout."""
    return text.replace("\r\n", "\n").strip()


def _checked_limits(limits: Limits | None) -> Limits:
    if not isinstance(limits, Limits | None):
        raise OptionError(f"limits must be a structgen.Limits, not {type(limits).__name__}")
    return limits or DEFAULT_LIMITS


def _encoded(text: str | bytes) -> bytes:
    if isinstance(text, str):
        return text.encode("utf-8", "surrogatepass")  # A lone surrogate then fails to match.
    if isinstance(text, bytes | bytearray):
        return bytes(text)
    raise OptionError(f"expected a text, not {type(text).__name__}; for JSON data, pass json.dumps(data)")
