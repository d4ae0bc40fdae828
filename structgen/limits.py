"""One record of every size limit, so that no input can take unbounded time or memory."""

from __future__ import annotations

from dataclasses import dataclass, fields

from structgen.errors import LimitError, OptionError


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Size limits. Past one, you get a `LimitError` or a looser grammar with an entry in `unenforced`."""

    schema_bytes: int = 16 << 20
    """Size of a schema or grammar file, with YAML aliases expanded."""
    nesting: int = 128
    """Depth of a schema, a pattern or a grammar's parentheses."""
    alternatives: int = 256
    """Branches that combining or negating subschemas may produce at one place."""
    schema_work: int = 100_000
    """Steps that combining and negating subschemas may take in one schema."""
    rules: int = 200_000
    """Rules in one grammar."""
    automaton_states: int = 10_000
    """States of the automaton for one string or number."""
    pattern_size: int = 20_000
    """Characters in one regular expression."""
    record_bytes: int = 16 << 20
    """Size of one input record of a pipeline."""
    document_bytes: int = 256 << 20
    """Size of a document's file, and of a DOCX file once it is unpacked."""
    pages: int = 2_000
    """Pages of one document."""
    pixels: int = 150_000_000
    """Pixels of one picture in a document."""
    matcher_work: int = 50_000_000
    """Parser steps that one mask or one token may take."""
    description_characters: int = 12_000
    """Length of the text that describes a schema in the prompt."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if type(value) is not int or value < 1:
                raise OptionError(f"the limit {field.name} must be a positive integer, not {value!r}")

    def exceeded(self, name: str, what: str, *, pointer: str | None = None) -> LimitError:
        """The error for `what` being over the limit called `name`."""
        return LimitError(
            f"{what} is over the limit of {getattr(self, name):,}; "
            f"simplify it, or raise the limit with Limits({name}=...)",
            pointer=pointer,
        )


DEFAULT_LIMITS = Limits()
