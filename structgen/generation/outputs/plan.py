"""What a backend is given."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from structgen.compiler import CompiledGrammar
from structgen.generation.grounding.narrowing import narrow
from structgen.generation.prompt.messages import ChatPrompt, Examples
from structgen.generation.request import Request
from structgen.grammar import Grammar

if TYPE_CHECKING:
    from structgen.generation.choosing.chooser import Blanks
    from structgen.generation.choosing.scorer import Scorer
    from structgen.generation.choosing.walking import Walk


@dataclass(frozen=True)
class Plan:
    """A request, with all that the driver has derived from it."""

    request: Request
    prompt: ChatPrompt
    examples: Examples
    """Those that the prompt shows, be they the user's or made up."""
    scorer: Scorer | None = None
    """A tuned model's own. Otherwise it is made from the shipped weights and the user's examples."""
    blanks: Blanks = field(default_factory=dict)
    walk: Walk | None = None

    @property
    def compares_values(self) -> bool:
        """Whether a backend that has the logits chooses whole values, rather than one token at a time."""
        options, grammar = self.request.options, self.request.grammar
        has_fixed_layout = isinstance(grammar, CompiledGrammar) and grammar.whitespace != "flexible"
        return has_fixed_layout and options.calibrate and options.sampler.is_greedy

    @cached_property
    def grammar(self) -> Grammar:
        """The request's grammar, narrowed to its source. It is built on first use, as that takes time."""
        return narrow(self.request.grammar, self.request.source, self.request.options.locale)
