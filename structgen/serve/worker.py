"""What a worker process runs: one request's schema, tools or grammar to a pickled grammar."""

from __future__ import annotations

import json
import pickle
import re
import signal
import warnings
from typing import Any, Literal, TypeAlias

from structgen.compiler import CompiledGrammar, compile
from structgen.errors import OptionError
from structgen.generation.prompt.schema_text import describe
from structgen.grammar import Grammar
from structgen.schema.target import parse_json
from structgen.schema.toolset import Tools
from structgen.serve.limits import GRAMMAR_LIMITS

Kind: TypeAlias = Literal["schema", "tools", "gbnf", "regex", "choice"]


def warm_up() -> None:
    """Ctrl-C reaches every process of a terminal, and running requests still need their grammars."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")


def compile_pickled(kind: Kind, text: str) -> bytes:
    """What the server will derive from the grammar is derived here too, so that the time limit covers it."""
    grammar = _grammar(kind, json.loads(text))
    _ = grammar.gbnf, grammar.program
    if isinstance(grammar, CompiledGrammar):
        describe(grammar.fields)
    return pickle.dumps(grammar)


def _grammar(kind: Kind, given: Any) -> Grammar:
    match kind, given:
        case "gbnf", str():
            return Grammar.from_gbnf(given, limits=GRAMMAR_LIMITS)
        case "regex", str():
            return Grammar.from_regex(given, limits=GRAMMAR_LIMITS)
        case "choice", [_, *_] if all(isinstance(each, str) for each in given):
            return _grammar(
                "regex", "|".join(re.sub(r"[][\\^$.*+?(){}|]", r"\\\g<0>", each) for each in given)
            )
        case "schema", str():  # vLLM and SGLang take its text.
            return _grammar(kind, parse_json(given))
        case "schema", dict() | bool():
            return compile(given, whitespace="spaced", limits=GRAMMAR_LIMITS)
        case "tools", _:
            return compile(Tools(**given), whitespace="spaced", limits=GRAMMAR_LIMITS)
    wanted = {"schema": "a JSON Schema", "choice": "a list of texts"}.get(kind, "a text")
    raise OptionError(f"expected {wanted}, not {given!r:.80}")
