"""Lark grammars as rules. Lark reads the text and resolves the imports; this file translates its trees."""

from __future__ import annotations

import re
from collections import defaultdict
from copy import deepcopy
from typing import Any

import lark
from lark.grammar import NonTerminal, Terminal
from lark.lexer import Pattern
from lark.load_grammar import PrepareLiterals, TerminalTreeToPattern, load_grammar

from structgen.errors import GrammarError
from structgen.gbnf import check
from structgen.gbnf.analysis import components
from structgen.gbnf.nodes import (
    EMPTY,
    ROOT,
    Expression,
    Reference,
    Rules,
    choice,
    optional,
    repeat,
    sequence,
)
from structgen.gbnf.recursion import remove_left_recursion
from structgen.gbnf.rewriting import Draft
from structgen.grammar import lark_terminals
from structgen.limits import Limits

_Tree = lark.Tree[Any]
_Arguments = dict[str, Expression]

_OPERATORS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_RELATIVE_IMPORT = re.compile(r"^[ \t]*%import[\s\\]*\.", re.MULTILINE)
_QUOTED_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|(?://|#).*|/(?:\\.|[^/\\])+/|\\ *\n')
_TERMINAL = re.compile(r"\b(_?[A-Z][_A-Z0-9]*)[ \t.0-9+-]*:(.*(?:\n\s*\|.*)*)")


def import_lark(text: str, start: str, limits: Limits) -> Rules:
    if len(text) > limits.schema_bytes:
        raise limits.exceeded("schema_bytes", "the size of the grammar")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if relative := _RELATIVE_IMPORT.search(text):
        raise GrammarError(
            "only Lark's own libraries, such as common, can be imported; paste these rules in",
            line=text.count("\n", 0, relative.start()) + 1,
        )
    _check_terminal_sizes(text, limits)
    try:
        rules = remove_left_recursion(_Translator(text, limits).translate(start), limits)
    except RecursionError:
        raise limits.exceeded("nesting", "the depth of the grammar") from None
    check(rules)
    return rules


def _check_terminal_sizes(text: str, limits: Limits) -> None:
    """Lark spells out the terminals inside a terminal, so forty short lines could keep it busy for ever."""
    parts: defaultdict[str, list[str]] = defaultdict(list)
    for name, body in _TERMINAL.findall(_QUOTED_OR_COMMENT.sub(" ", text)):
        parts[name] += re.findall(r"\w+", body)
    sizes: dict[str, int] = {}
    for group in components(list(parts), parts.__getitem__):
        size = 1 + sum(sizes.get(part, 0) for name in group for part in parts[name])
        if size > limits.pattern_size:
            raise limits.exceeded("pattern_size", f"the size of the terminal {group[0]}")
        sizes.update(dict.fromkeys(group, size))


def _lark_error(error: Exception, text: str) -> GrammarError:
    """Lark gives the place of a fault only within its message, if at all."""
    if isinstance(error, lark.exceptions.VisitError):
        error = error.orig_exc
    if isinstance(error, OSError):
        return GrammarError(
            f"Lark has no library {error.filename}; import from common, or paste the rules in"
        )
    message = str(error).partition("\n")[0].strip() or "a range must run between single characters"
    lines = text.split("\n")
    if place := re.search(r",? at line (\d+),? column (\d+).*", message):
        line, column = int(place[1]), int(place[2])
        excerpt = lines[line - 1] if line <= len(lines) else None
        return GrammarError(message[: place.start()], line=line, column=column, excerpt=excerpt)
    if (name := re.search(r"'(\w+)'", message)) and (use := re.search(rf"\b{name[1]}\b", text)):
        line = text.count("\n", 0, use.start()) + 1
        column = use.start() - text.rfind("\n", 0, use.start())
        return GrammarError(message, line=line, column=column, excerpt=lines[line - 1])
    return GrammarError(message)


class _Translator:
    def __init__(self, text: str, limits: Limits) -> None:
        self._text = text
        self._limits = limits
        try:
            grammar, _ = load_grammar(text, "<grammar>", [], False)  # type: ignore[no-untyped-call]
        except (lark.LarkError, OSError, AssertionError, ValueError) as error:
            raise _lark_error(error, text) from None
        self._lark_rules = {str(name): (parameters, tree) for name, parameters, tree, _ in grammar.rule_defs}
        self._lark_terminals = {str(name): tree for name, (tree, _) in grammar.term_defs}
        self._ignored_names: list[str] = grammar.ignore
        self._draft = Draft({ROOT: EMPTY})
        self._references: dict[tuple[str, tuple[Expression, ...]], Reference] = {}
        self._pending: list[tuple[Reference, _Tree, _Arguments, int]] = []
        self._template_depth = 0
        self._terminals = lark_terminals.Terminals(self._draft, limits)

    def translate(self, start: str) -> Rules:
        if start not in self._lark_rules or self._lark_rules[start][0]:
            raise GrammarError(f"there is no rule called {start}; add one, or name another with start=")
        if self._ignored_names:
            self._terminals.ignore([*map(self._named, self._ignored_names)], self._used_terminals(start))
        self._draft.rules[ROOT] = self._terminals.around(self._rule(start, ()))
        while self._pending:
            reference, tree, arguments, self._template_depth = self._pending.pop()
            self._draft.rules[reference.name] = self._expression(tree, arguments, reference.name)
            if len(self._draft.rules) > self._limits.rules:
                raise self._limits.exceeded("rules", "the number of rules")
        self._terminals.finish()
        return self._draft.rules

    def _used_terminals(self, start: str) -> list[lark_terminals.Terminal]:
        found = []
        seen = {start}
        for owner in (pending := [start]):
            tree = self._lark_rules[owner][1]
            for part in tree.iter_subtrees() if tree else ():
                if part.data in ("literal", "range"):
                    found.append(self._read(lark.Tree("value", [part]), owner))
                for name in (
                    child.name for child in part.children if isinstance(child, Terminal | NonTerminal)
                ):
                    if name in self._lark_terminals and name not in seen:
                        found.append(self._named(name))
                    elif name in self._lark_rules and name not in seen:
                        pending.append(name)
                    seen.add(name)
        return found

    def _named(self, name: str) -> lark_terminals.Terminal:
        if (tree := self._lark_terminals[name]) is None:
            raise GrammarError(f"the terminal {name} is only declared, for a post-lexer; give it a pattern")
        return self._read(tree, "%ignore" if name.startswith("__IGNORE") else name)

    def _reserve(self, name: str) -> Reference:
        hint = re.sub("[^A-Za-z0-9]+", "-", name.rpartition("__")[2]).strip("-")
        return self._draft.reserve(ROOT, hint or "rule")

    def _rule(self, name: str, values: tuple[Expression, ...]) -> Reference:
        if (name, values) not in self._references:
            parameters, tree = self._lark_rules[name]
            if len(parameters) != len(values) or tree is None:
                raise GrammarError(f"the rule {name} needs a definition, and {len(parameters)} arguments")
            depth = self._template_depth + 1 if values else 0
            if depth > self._limits.nesting:
                raise self._limits.exceeded("nesting", f"the depth of the template {name}")
            reference = self._references[name, values] = self._reserve(name)
            self._pending.append((reference, tree, dict(zip(parameters, values, strict=True)), depth))
        return self._references[name, values]

    def _terminal(self, name: str) -> Reference:
        if (name, ()) not in self._references:
            reference = self._references[name, ()] = self._reserve(name)
            self._draft.rules[reference.name] = self._terminals.write(self._named(name), reference.name)
        return self._references[name, ()]

    def _expression(self, tree: _Tree, arguments: _Arguments, owner: str) -> Expression:
        def translate(child: _Tree) -> Expression:
            return self._expression(child, arguments, owner)

        children: list[Any] = tree.children
        match str(tree.data), children:
            case "expansions", options:
                return choice(*map(translate, options))
            case "expansion", items:
                return sequence(*map(translate, items))
            case "maybe", [item]:
                return optional(translate(item))
            case "expr", [item, "~", *counts]:
                if not 0 <= int(counts[0]) <= int(counts[-1]):
                    raise GrammarError(
                        "a repetition is written ~ m or ~ m..n, with m <= n", line=counts[0].line
                    )
                return repeat(translate(item), int(counts[0]), int(counts[-1]))
            case "expr", [item, operator]:
                return repeat(translate(item), *_OPERATORS[operator])
            case "value", [Terminal(name=name) | NonTerminal(name=name)] if name in arguments:
                return arguments[name]
            case "value", [Terminal(name=name)]:
                return self._terminal(name)
            case "value", [NonTerminal(name=name)]:
                return self._rule(name, ())
            case "value" | "alias", [child, *_]:
                return translate(child)
            case "template_usage", [template, *values]:
                if template.name not in self._lark_rules or template.name in arguments:
                    raise GrammarError(f"{template.name} is an argument, so it cannot be used as a template")
                return self._rule(template.name, tuple(map(translate, values)))
        return self._terminals.write(self._read(lark.Tree("value", [tree]), owner), owner)

    def _read(self, tree: _Tree, place: str) -> lark_terminals.Terminal:
        try:
            pattern: Pattern = (PrepareLiterals() * TerminalTreeToPattern()).transform(deepcopy(tree))
        except lark.LarkError as error:
            raise _lark_error(error, self._text) from None
        return lark_terminals.Terminal(pattern, place)
