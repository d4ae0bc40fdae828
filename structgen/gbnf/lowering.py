"""Rewrites any rules into ones that stock llama.cpp loads and gives the same meaning.

Only a large `Unordered` is loosened, as `member_sets.for_export` says.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from structgen.errors import GrammarError
from structgen.gbnf.analysis import children
from structgen.gbnf.nodes import (
    EMPTY,
    ROOT,
    CharClass,
    Choice,
    Expression,
    Literal,
    Reference,
    Repeat,
    Rules,
    Sequence,
    Token,
    Unlisted,
    char_class,
    choice,
    complement_ranges,
    optional,
    repeat,
    sequence,
)
from structgen.gbnf.rewriting import Draft, fewer, rebuild, tidied
from structgen.gbnf.subsets import spell_out_sets

MOST_REPETITIONS = 2000
"""llama.cpp's limit on a count, and on a count times the rules of an inline group."""
DEEPEST_CHAIN = 256
"""llama.cpp's limit on rules that are entered one within another with no text consumed."""

_BLOCK = 1000
_SHALLOW_CHAIN = 100
_LONG_CHAIN = 200
_MOST_EXPANSIONS = 100_000
_CAMEL_CASE = re.compile("(?<=[a-z])(?=[A-Z])")
_XGRAMMAR_WORDS = frozenset(
    ("true", "false", "Token", "ExcludeToken", "TagDispatch", "TokenTagDispatch", "Regex", "Substring")
)


def lower(rules: Rules) -> Rules:
    draft = tidied(rules)
    spell_out_sets(draft)
    draft.rewrite(Unlisted, _Tries(draft).lower)
    draft.rewrite(Repeat, _Counts(draft).split, lambda node: _rounds(node) > MOST_REPETITIONS)
    _shield_token_sets(draft)
    _shorten_chains(draft)
    _name_large_items(draft)
    names = _portable_names(draft.finish())
    draft.rewrite(
        Reference,
        lambda _, node: Reference(names[node.name]),
        lambda node: names.get(node.name, node.name) != node.name,
    )
    return {new: draft.rules[old] for old, new in names.items()}


def _portable_names(rules: Rules) -> dict[str, str]:
    """Each rule's own name, unless llguidance or XGrammar would refuse it."""

    def folded(name: str) -> str:  # To llguidance, `notA`, `not-a` and `NOT-A` are one name.
        return _CAMEL_CASE.sub("-", name).lower()

    owners = {"start": "", ROOT: ROOT}
    for name in rules:
        if name[0].isalpha() and name not in _XGRAMMAR_WORDS:
            owners.setdefault(folded(name), name)
    names = {}
    for name in rules:
        stem = name if name[0].isalpha() else f"rule-{name}"
        candidates = itertools.chain(
            [] if name in _XGRAMMAR_WORDS else [stem], (f"{stem}-{n}" for n in itertools.count(2))
        )
        names[name] = next(new for new in candidates if owners.setdefault(folded(new), name) == name)
    return names


def rules_per_round(minimum: int, maximum: int | None) -> int:
    """What llama.cpp multiplies the size of a repeated item by."""
    return maximum or minimum or 1


def _rounds(node: Repeat) -> int:
    return rules_per_round(node.minimum, node.maximum)


class _Tries:
    """Spells out `Unlisted`. The ways to leave a trie are shared by all tries over one alphabet."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._tails: dict[tuple[CharClass, Expression], Reference] = {}
        self._exits: dict[tuple[Reference, str], Reference] = {}

    def lower(self, _: str, node: Unlisted) -> Expression:
        words = set(node.words)
        if not words:
            return self._tail(node)
        branches: list[dict[str, int]] = [{}]
        listed = set()
        for word in sorted(words):
            place = 0
            for character in word:
                if character not in branches[place]:
                    branches[place][character] = len(branches)
                    branches.append({})
                place = branches[place][character]
            listed.add(place)
        built: dict[int, Expression] = {}
        for place, edges in reversed(list(enumerate(branches))):
            stays = [sequence(Literal(character), built.pop(child)) for character, child in edges.items()]
            longer = choice(*stays, self._exit(node, "".join(edges)))
            built[place] = longer if place in listed else optional(longer)
        return built[0]

    def _tail(self, node: Unlisted) -> Reference:
        key = node.plain, node.other
        if key not in self._tails:
            self._tails[key] = self._draft.add("", "any-text", repeat(_either(*key)))
        return self._tails[key]

    def _exit(self, node: Unlisted, avoided: str) -> Reference:
        tail = self._tail(node)
        if (tail, avoided) not in self._exits:
            excluded = [*complement_ranges(node.plain.ranges), *((ord(c), ord(c)) for c in avoided)]
            body = sequence(_either(char_class(excluded, negated=True), node.other), tail)
            label = avoided.lower() if re.fullmatch("[A-Za-z0-9]{1,12}", avoided) else "listed"
            self._exits[tail, avoided] = self._draft.add("", f"not-{label}" if avoided else "more-text", body)
        return self._exits[tail, avoided]


def _either(characters: CharClass, other: Expression) -> Expression:
    return choice(characters, other) if characters.ranges else other


class _Counts:
    """Writes large counts in blocks of a thousand, with one parse for each number of rounds."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._blocks: dict[Expression, Reference] = {}

    def split(self, name: str, node: Repeat) -> Expression:
        item = self._draft.add(name, f"{name}-item", node.item) if children(node.item) else node.item
        more = (
            repeat(item) if node.maximum is None else self._at_most(name, item, node.maximum - node.minimum)
        )
        return sequence(self._exactly(name, item, node.minimum), more)

    def _block(self, name: str, item: Expression) -> Reference:
        if item not in self._blocks:
            stem = item.name if type(item) is Reference else name
            self._blocks[item] = self._draft.add(name, f"{stem}-x{_BLOCK}", repeat(item, _BLOCK, _BLOCK))
        return self._blocks[item]

    def _exactly(self, name: str, item: Expression, count: int) -> Expression:
        parts = []
        while count > MOST_REPETITIONS:
            count, rest = divmod(count, _BLOCK)
            parts.append(repeat(item, rest, rest))
            item = self._block(name, item)
        return sequence(repeat(item, count, count), *reversed(parts))

    def _at_most(self, name: str, item: Expression, count: int) -> Expression:
        levels = []
        while count > MOST_REPETITIONS:
            blocks, rest = divmod(count, _BLOCK)
            block = self._block(name, item)
            levels.append((item, sequence(self._exactly(name, block, blocks), repeat(item, 0, rest))))
            item, count = block, blocks - 1
        result = repeat(item, 0, count)
        for smaller, all_blocks in reversed(levels):
            result = choice(sequence(result, repeat(smaller, 0, _BLOCK - 1)), all_blocks)
        return result


def _name_large_items(draft: Draft) -> None:
    """llama.cpp counts the rules inside a repeated group against its limit, but not those behind a name."""

    def lower(name: str, expression: Expression) -> tuple[Expression, int]:
        """The new expression, and no fewer than the rules that llama.cpp makes for it."""
        size = 1

        def visit(child: Expression) -> Expression:
            nonlocal size
            if type(child) is Literal:
                return child
            child, child_size = lower(name, child)
            size += child_size
            return child

        expression = rebuild(expression, visit)
        if type(expression) is not Repeat:
            return expression, size
        if children(expression.item) and size * _rounds(expression) > MOST_REPETITIONS:
            item = draft.add(name, f"{name}-item", expression.item)
            expression, size = Repeat(item, expression.minimum, expression.maximum), 2
        return expression, size + _rounds(expression)

    for name in list(draft.rules):
        inventory = draft.inventory(name)
        rounds = [_rounds(node) for node in inventory.of(Repeat)]
        if (inventory.size + sum(rounds)) * max(rounds, default=0) > MOST_REPETITIONS:
            draft.rules[name] = lower(name, draft.rules[name])[0]


def _shield_token_sets(draft: Draft) -> None:
    """llama.cpp factors out what alternatives start with, and aborts if that is half a set of tokens.

    It looks through one rule while it does so, so each set goes behind two.
    """

    def shield(name: str, node: Token) -> Expression:
        return draft.add(name, f"{name}-token", draft.add(name, f"{name}-ids", node))

    draft.rewrite(Token, shield, lambda node: isinstance(node.token, tuple))


def _shorten_chains(draft: Draft) -> None:
    """Cut each long chain of rules that start with one another by inlining the starts of some."""
    lengths = draft.lengths
    depths: dict[str, int] = {}
    bundles: set[Expression] = set()

    def measure(name: str) -> None:
        for corner in lengths.left_corners(draft.rules[name]):
            if corner.name not in depths:  # A part that was cut from this body.
                measure(corner.name)
        depths[name] = 1 + lengths.left_depth(draft.rules[name], depths)

    for name, *_ in list(lengths.left_components(draft.rules)):
        measure(name)
        if depths[name] <= _LONG_CHAIN:
            continue
        near: list[Expression] = []
        far: list[Expression] = []
        for start in _shallow_starts(draft, name, depths, bundles):
            (far if bundles.intersection(lengths.left_corners(start)) else near).append(start)
        # Cuts further up refer to this bundle instead of copying it, which keeps the size linear.
        if near:
            bundle = draft.add(name, f"{name}-start", choice(*near))
            bundles.add(bundle)
            measure(bundle.name)
            far.insert(0, bundle)
        draft.define(name, choice(*far))
        measure(name)


def _shallow_starts(
    draft: Draft, name: str, depths: dict[str, int], bundles: set[Expression]
) -> Iterator[Expression]:
    """Alternatives that together equal the rule, each of which starts with a short chain or a bundle."""
    lengths = draft.lengths
    pending = [draft.rules[name]]
    seen: set[Expression] = set()
    while pending:
        if (option := pending.pop()) in seen:
            continue
        seen.add(option)
        if len(seen) > _MOST_EXPANSIONS:
            raise GrammarError(
                f"the rule {name} starts with too long a chain of rules for llama.cpp; "
                "make the rules on the way start with some text"
            )
        first, *rest = option.items if type(option) is Sequence else (option,)
        settled = first in bundles and not (rest and lengths.is_nullable(first))
        if settled or lengths.left_depth(option, depths) <= _SHALLOW_CHAIN:
            yield option
            continue
        starts: tuple[Expression, ...] = ()
        match first:
            case Reference(other):
                starts = (draft.rules[other],)
            case Choice(options):
                starts = options
            case Repeat(item, minimum):
                starts = (sequence(item, fewer(first)), *([] if minimum else [EMPTY]))
        pending += (sequence(start, *rest) for start in reversed(starts))
