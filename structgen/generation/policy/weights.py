"""Every tuned number of the policy. `benchmarks/ablation.py` sets each in turn to its value in `PLAIN`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

Place: TypeAlias = tuple[str, tuple[bytes, ...]]
"""A field's pointer pattern and its options, by which it is known again in another answer."""
Priors: TypeAlias = Mapping[Place, Mapping[bytes, float]]
"""The probabilities of the options in an answer to no text at all."""
Hints: TypeAlias = Mapping[str, Mapping[str, float]]
"""By a field's pointer pattern and a value's JSON text, a logarithm that is added to the value's score."""

CONFIDENT = 0.95
"""A value to which the model gives this probability wins, whatever the weights below say."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Weights:
    synthetic_examples: bool = True
    """Show examples made from the schema where the user gives none."""
    free_text: bool = True
    """Where the model wants forbidden text, let it write that, and take the allowed value that it means."""
    prior: float = 0.25
    """An option's score is divided by its prior to this power."""
    mention: float = 2.2
    """One of n options scores (n + 1) to this power times higher if the source has all its words."""
    temperature: float = 1.2
    """Among n options of which the likeliest has p, the temperature is this times (1 - p) ln n, or 1."""
    forbidden_option: float = 0.3
    """This share of the probability of values outside an enum counts against null."""
    span: float = 4.0
    """A span's probability is a product over several tokens and null's is one, so scale the span's up."""
    resemblance: float = 1.2
    """The power of the likelihood ratio by which a span resembles those of the user's examples."""
    name_lists: bool = True
    """Fill adjacent lists of spans together, and ask the model which list each name belongs to."""
    tool_evidence: bool = True
    """Where the model is unsure of a call, go by what the conversation has of the tool and the arguments."""


PLAIN = Weights(
    synthetic_examples=False,
    free_text=False,
    prior=0,
    mention=0,
    temperature=0,
    forbidden_option=0,
    span=1,
    resemblance=0,
    name_lists=False,
    tool_evidence=False,
)
