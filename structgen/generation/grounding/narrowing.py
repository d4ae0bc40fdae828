"""A grammar narrowed to one source: to its spans, and to the numbers, dates and times that it spells."""

from __future__ import annotations

from structgen.compiler import CompiledGrammar
from structgen.compiler.scalars import text_choice
from structgen.errors import SchemaError
from structgen.generation.grounding.spans import spans_of
from structgen.generation.grounding.values import spelled_values
from structgen.generation.grounding.verbatim import verbatim_rules
from structgen.grammar import Grammar


def narrow(grammar: Grammar, source: str, locale: str | None = None) -> Grammar:
    if not isinstance(grammar, CompiledGrammar) or not (grammar.verbatim or grammar.grounded):
        return grammar
    rules = dict(grammar.rules)
    for rule in grammar.verbatim:
        rules.update(verbatim_rules(rule, spans_of(source), grammar.limits))
    texts = spelled_values(grammar, source, locale).texts
    rules.update((name, text_choice(sorted(allowed))) for name, allowed in texts.items())
    narrowed = Grammar(rules, limits=grammar.limits)
    if narrowed.program.is_empty:
        kinds = sorted({rule.kind for rule in grammar.grounded if not texts[rule.name]})
        lacks = [f"the source spells no {' or '.join(kinds)} that fits a grounded field"] if kinds else []
        lacks += ["no span of the source fits a verbatim field"] if grammar.verbatim else []
        raise SchemaError(
            f"{', or '.join(lacks)} that is required; "
            "pass the text to take it from as source=, or let the field be null"
        )
    return narrowed
