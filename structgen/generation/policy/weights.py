"""Every tuned number of the policy. Each comment gives the value that turns its heuristic off."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

Place: TypeAlias = tuple[str | None, tuple[bytes, ...]]
"""A field's key and its options, by which it is known again in another answer."""
Priors: TypeAlias = Mapping[Place, Mapping[bytes, float]]
"""The probabilities of the options in an answer to no text at all."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Weights:
    synthetic_examples: bool = True
    """Show examples made from the schema where the user gives none."""
    prior: float = 0.25
    """An option's score is divided by its prior to this power (0)."""
    mention: float = 20.0
    """An option's score is multiplied by this if the source has its words (1)."""
    named: float = 4.0
    """Null's score is divided by this if the source has a word of the field's name (1)."""
    forbidden_option: float = 0.3
    """This share of the probability of values outside an enum counts against null (0)."""
    forbidden_text: float = 0.1
    """The same for text that is no span of the source. It only lowers null's confidence (0)."""
    span: float = 4.0
    """A span's probability is a product over several tokens and null's is one, so scale the span's up (1)."""
    reuse: float = 0.05
    """A span's score is multiplied by this if another field of the object has it already (1)."""
    dispute: float = 0.5
    """A span loses up to this share of its confidence if another field nearly took it (0)."""
    trial_choices: int = 8
    """After so many tokens of a value, null can no longer replace it (0)."""
    sure_of_null: float = 0.9
    """Below this score of null the best span is tried even so, as null's confidence depends on it (0.5)."""
    format_tries: int = 4
    """How often a string of a strict form, such as a date, may be begun (1)."""
    good_mass: float = 0.1
    """Such a string is kept at once if its allowed probability mass is above this (0)."""
    merged_openings: bool = True
    """Prefer the token `["` to `[` where the model wants nothing that is allowed after the latter."""
