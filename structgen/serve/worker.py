"""What a worker process runs: one request's schema, tools or GBNF to a pickled grammar."""

from __future__ import annotations

import json
import pickle
import signal
import warnings
from typing import Literal, TypeAlias

from structgen.compiler import CompiledGrammar, compile
from structgen.generation.prompt.schema_text import describe
from structgen.grammar import Grammar
from structgen.schema.toolset import Tools
from structgen.serve.limits import GRAMMAR_LIMITS

Kind: TypeAlias = Literal["schema", "tools", "gbnf"]


def warm_up() -> None:
    """Ctrl-C reaches every process of a terminal, and running requests still need their grammars."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")


def compile_pickled(kind: Kind, text: str) -> bytes:
    """What the server will derive from the grammar is derived here too, so that the time limit covers it."""
    given = json.loads(text)
    if kind == "gbnf":
        grammar = Grammar.from_gbnf(given, limits=GRAMMAR_LIMITS)
    else:
        target = Tools(**given) if kind == "tools" else given
        grammar = compile(target, whitespace="spaced", limits=GRAMMAR_LIMITS)
    _ = grammar.gbnf, grammar.program
    if isinstance(grammar, CompiledGrammar):
        describe(grammar.fields)
    return pickle.dumps(grammar)
