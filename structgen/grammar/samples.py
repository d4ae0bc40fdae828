"""Random texts of a grammar: mostly short and readable, yet every text has some chance."""

from __future__ import annotations

import string
from random import Random

from structgen.errors import GrammarError
from structgen.gbnf.member_sets import cheapest
from structgen.gbnf.nodes import (
    ROOT,
    CharClass,
    Choice,
    Expression,
    Literal,
    Member,
    Reference,
    Repeat,
    Rules,
    Sequence,
    Unlisted,
    Unordered,
    choice,
    repeat,
)
from structgen.gbnf.rewriting import tidied
from structgen.limits import Limits

_FREE_STEPS = 2000
"""After this many expressions, the text is finished by the shortest way."""
_FREE_DEPTH = 12
"""From this depth of nesting on, short alternatives become ever more likely."""
_STEP_COST = 25
"""How many of the matcher's steps one step here takes as long as."""
_READABLE = string.ascii_lowercase * 4 + string.ascii_uppercase + string.digits + "    "


class TextSampler:
    """The rules must hold no token terminals."""

    def __init__(self, rules: Rules, limits: Limits) -> None:
        self._draft = tidied(rules)
        self._limits = limits
        # These go by the identity of nodes, all of which live as long as the sampler.
        self._choices: dict[int, tuple[list[float], Expression]] = {}
        self._alphabets: dict[int, Expression] = {}
        self._classes: dict[CharClass, str] = {}
        if not self._draft.lengths.is_possible(Reference(ROOT)):
            raise GrammarError("the grammar matches no text, so there is nothing to sample")

    def sample(self, seed: int) -> str:
        return self._write(Reference(ROOT), Random(seed))

    def _write(self, start: Expression, random: Random) -> str:
        parts: list[str] = []
        pending: list[tuple[Expression, int, int]] = [(start, 1, 0)]
        steps = work = 0
        while pending:
            expression, times, depth = pending.pop()
            if times > 1:
                pending.append((expression, times - 1, depth))
            steps += 1
            work += _STEP_COST + (len(expression.text) if type(expression) is Literal else 0)
            if work + times > self._limits.matcher_work:
                raise self._limits.exceeded("matcher_work", "the work of writing a sample")
            hurry = steps > _FREE_STEPS or random.random() * depth > _FREE_DEPTH
            match expression:
                case Literal(text):
                    parts.append(text)
                case CharClass():
                    parts.append(self._character(expression, random))
                case Reference(name):
                    pending.append((self._draft.rules[name], 1, depth))
                case Sequence(items):
                    # The last item is no deeper, or a long list of optional parts would never get far.
                    pending += ((item, 1, depth + (index > 0)) for index, item in enumerate(reversed(items)))
                case Choice(options):
                    weights, shortest = self._odds(expression)
                    pending.append((shortest if hurry else random.choices(options, weights)[0], 1, depth))
                case Repeat(item, minimum):
                    if rounds := minimum if hurry else self._rounds(expression, random):
                        pending.append((item, rounds, depth + (rounds > 1)))
                case Unlisted():
                    parts.append(self._unlisted(expression, random))
                case Unordered(separator=separator):
                    for body in self._members(expression, None if hurry else random):
                        pending += ((body, 1, depth + 1), (separator, 1, depth + 1))
                    pending.pop()
        return "".join(parts)

    def _members(self, node: Unordered, random: Random | None) -> list[Expression]:
        """The shortest members or, with `random`, the cheapest at random costs, half of them negative."""
        lengths = self._draft.lengths
        if random is None:
            plan = lengths.shortest_plan(node)
        else:

            def cost(member: Member) -> int | None:
                return random.randint(-100, 100) if lengths.is_possible(member.body) else None

            plan = cheapest(node, cost, spare=1)
        assert plan is not None, "only what is possible is ever written"
        bodies = [member.body for member in plan.members()]
        return random.sample(bodies, len(bodies)) if random else bodies

    def _resolve(self, expression: Expression) -> Expression:
        return self._draft.rules[expression.name] if type(expression) is Reference else expression

    def _breadth(self, expression: Expression) -> float:
        """How many characters `expression` stands for, if it is one of a class, and else 1."""
        match self._resolve(expression):
            case CharClass(ranges):
                return min(30, sum(last - first + 1 for first, last in ranges))
            case Sequence((CharClass() as first, *_)):
                return self._breadth(first)
        return 1

    def _odds(self, node: Choice) -> tuple[list[float], Expression]:
        """The weight of each option, so that a string is not half escapes, and the shortest option."""
        if id(node) not in self._choices:
            weights = [breadth if breadth > 10 else 1 for breadth in map(self._breadth, node.options)]
            self._choices[id(node)] = weights, min(node.options, key=self._draft.lengths.shortest)
        return self._choices[id(node)]

    def _rounds(self, node: Repeat, random: Random) -> int:
        spare = None if node.maximum is None else node.maximum - node.minimum
        item = self._resolve(node.item)
        is_space = type(item) is CharClass and item.ranges[-1][1] <= ord(" ")
        if spare is not None and spare <= 3 and not is_space:
            return node.minimum + random.randint(0, spare)
        if spare is not None and spare <= 64 and not is_space and random.random() < 0.05:
            return node.minimum + spare
        first = item.options[0] if type(item) is Choice else item
        mean = 0.5 if is_space else 7 if self._breadth(first) > 10 else 2
        extra = int(random.expovariate(1 / mean))
        return node.minimum + (extra if spare is None else min(extra, spare))

    def _character(self, node: CharClass, random: Random) -> str:
        if node not in self._classes:
            members = (c for c in _READABLE if any(low <= ord(c) <= high for low, high in node.ranges))
            self._classes[node] = "".join(members)
        if self._classes[node] and random.random() < 0.94:
            return random.choice(self._classes[node])
        low, high = random.choice(node.ranges)
        # Each order of magnitude gets its turn, or nearly all would be unassigned code points.
        high = min(high, low + random.choice((0x5F, 0x7FF, 0xFFFF, high)))
        return chr(random.randint(max(low, min(1, high)), high))

    def _unlisted(self, node: Unlisted, random: Random) -> str:
        possible = [part for part in (node.plain, node.other) if self._draft.lengths.is_possible(part)]
        if not possible:
            return ""
        character = self._alphabets.setdefault(id(node), choice(*possible))
        text = self._write(repeat(character), random)
        while text in node.words:
            text += self._write(character, random)
        return text
