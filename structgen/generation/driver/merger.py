"""The answers to the chunks of a source, merged into one.

Lists are joined, objects are merged key by key, and any other value is the most confident of those given.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

from structgen.generation.driver.partial import is_divisible
from structgen.generation.driver.validation import item_pointers, leaves
from structgen.generation.grounding.placement import place
from structgen.generation.grounding.spans import Span, spans_of
from structgen.generation.result import Field, Reply
from structgen.schema.algebra import objects
from structgen.schema.algebra.instances import Instances
from structgen.schema.algebra.operations import Algebra
from structgen.schema.shapes import Alternative, Array, Object, Shape, child_pointer
from structgen.schema.target import Target


@dataclass(frozen=True)
class Node:
    """A value in the answer to one chunk, with its spans in the whole source."""

    value: Any
    """A scalar, or a list or dict of nodes."""
    chunk: Span
    field: Field
    is_cut: bool
    guess: Span | None
    """For a scalar with no span: where the source has its text, if anywhere."""

    @classmethod
    def of(cls, reply: Reply, source: str, chunk: Span) -> Node:
        def moved(span: Span | None) -> Span | None:
            return span and (span[0] + chunk[0], span[1] + chunk[0])

        def node(data: Any, pointer: str) -> Node:
            if isinstance(data, dict):
                data = {key: node(member, child_pointer(pointer, key)) for key, member in data.items()}
            elif isinstance(data, list):
                data = [node(item, child_pointer(pointer, index)) for index, item in enumerate(data)]
            field = reply.fields.get(pointer, Field())
            field = replace(field, span=moved(field.span))
            return cls(data, chunk, field, pointer in reply.truncated, moved(guesses.get(pointer)))

        whole = json.loads(reply.text)
        guesses = _guesses(whole, source[slice(*chunk)])
        return node(whole, "")

    @cached_property
    def data(self) -> Any:
        if isinstance(self.value, dict):
            return {key: member.data for key, member in self.value.items()}
        return [item.data for item in self.value] if isinstance(self.value, list) else self.value

    @cached_property
    def text(self) -> str:
        return json.dumps(self.data, sort_keys=True)

    def walk(self, pointer: str = "") -> Iterator[tuple[str, Node]]:
        """Itself and all that it holds, in the order of the text."""
        yield pointer, self
        if isinstance(self.value, dict | list):
            for key, member in self.value.items() if isinstance(self.value, dict) else enumerate(self.value):
                yield from member.walk(child_pointer(pointer, key))

    @cached_property
    def facts(self) -> dict[str, Node]:
        """The scalars in it that are not null."""
        return {at: node for at, node in self.walk() if not isinstance(node.value, dict | list | None)}

    @property
    def confidence(self) -> float:
        return fmean(node.field.confidence or 0.0 for node in self.facts.values() or [self])


class Merger:
    def __init__(
        self, target: Target, answers: Sequence[Node], rejected: Collection[tuple[str, str]]
    ) -> None:
        """`rejected` are the pointers and texts of values that have failed validation."""
        self._rejected = rejected
        self._algebra, self._instances = Algebra(target.limits), Instances(target.limits)
        self.missing: dict[str, list[Span]] = {}
        """The required fields that no chunk has filled, each with the chunks, likeliest to have it first."""
        self.root = self._merged(target.shape, answers, "")

    def _merged(self, shape: Shape, nodes: Sequence[Node], pointer: str) -> Node:
        nodes = [
            replace(node, value=None, field=Field(0.0)) if self._is_rejected(pointer, node) else node
            for node in nodes
        ]
        given = [node for node in nodes if node.facts]
        if not given and self._instances.fitting(shape, None):
            blank = [node for node in nodes if self._instances.fitting(shape, node.data)]
            return min(blank, key=lambda node: node.confidence, default=replace(nodes[0], value=None))
        votes = Counter(node.text for node in given)
        best = max(given, key=lambda node: (node.confidence, votes[node.text]), default=None)
        best = best or next((node for node in nodes if node.value is not None), nodes[0])
        options = filter(is_divisible, self._algebra.alternatives(shape))
        if option := next((option for option in options if self._is_part_of(option, best)), None):
            alike = [node for node in nodes if self._is_part_of(option, node)]
            if isinstance(option, Object):
                value: Any = self._members(option, alike, pointer)
                return replace(best, value=value, is_cut=any(node.is_cut for node in alike))
            assert isinstance(option, Array)
            best = self._joined(option, alike)
            if len(best.value) >= option.min_items:
                return best
        elif given:
            return best
        self.missing[pointer] = [
            node.chunk for node in sorted(nodes, key=lambda node: (not node.facts, node.confidence))
        ]
        return best

    def _is_rejected(self, pointer: str, node: Node) -> bool:
        return "" in node.facts and (pointer, node.text) in self._rejected

    def _is_part_of(self, option: Alternative, node: Node) -> bool:
        """Whether the node is of that branch of a union, leaving aside what it lacks."""
        if isinstance(option, Array):
            fitting = self._instances.fitting
            return isinstance(node.value, list) and all(
                fitting(option.items, item.data) for item in node.value
            )
        if not (isinstance(option, Object) and isinstance(node.value, dict)):
            return False
        for key, member in node.value.items():
            shape = objects.value_of(self._algebra, option, key)
            if not isinstance(member.value, dict | list | None) and not self._instances.fitting(
                shape, member.value
            ):
                return False
        return node.value.keys() >= set(option.required)

    def _members(self, option: Object, nodes: Sequence[Node], pointer: str) -> dict[str, Node]:
        given: dict[str, list[Node]] = {key: [] for key in objects.named_keys(option)}
        for node in nodes:
            for key, member in node.value.items():
                given.setdefault(key, []).append(member)
        members = {}
        for key, found in given.items():
            shape = objects.value_of(self._algebra, option, key)
            if key in option.required or any(
                each.facts or self._instances.fitting(shape, each.data) for each in found
            ):
                members[key] = self._merged(shape, found, child_pointer(pointer, key))
        return members

    def _joined(self, option: Array, lists: Sequence[Node]) -> Node:
        """If there are too many items the most confident stay, and the list counts as cut."""
        items: list[Node] = []
        earlier: list[int] = []
        for each in lists:
            later = []
            for item in each.value:
                twins = (index for index in reversed(earlier) if _is_seen_twice(items[index], item))
                if (index := next(twins, None)) is None:
                    later.append(len(items))
                    items.append(item)
                else:
                    earlier.remove(index)
                    items[index] = max(items[index], item, key=_extent)
            earlier = later
        if option.unique:
            firsts = {item.text: item for item in reversed(items)}
            items = [item for item in items if firsts[item.text] is item]
        ranked = sorted(range(len(items)), key=lambda index: -items[index].confidence)
        kept = [items[index] for index in sorted(ranked[: option.max_items])]
        is_cut = len(kept) < len(items) or any(each.is_cut for each in lists)
        return replace(min(lists, key=lambda each: each.confidence), value=kept, is_cut=is_cut)


def _guesses(data: Any, text: str) -> dict[str, Span]:
    def lower(text: str) -> str:
        return text.replace("İ", "i").lower()  # The one letter whose lower case is longer.

    spans = spans_of(lower(text))
    mentions = {
        at: spans.mentions(lower(str(leaf))) for at, leaf in leaves(data) if type(leaf) in (str, int, float)
    }
    return place(
        spans.source, {at: found for at, found in mentions.items() if found}, set(item_pointers(data))
    )


def _is_seen_twice(first: Node, second: Node) -> bool:
    """Whether two items stand at one place, in the text that their chunks share."""
    pairs = [(node, second.facts[at]) for at, node in first.facts.items() if at in second.facts]
    spans = [
        (one.field.span, other.field.span) for one, other in pairs if one.field.span and other.field.span
    ]
    if spans:
        return all(_overlap(*each) for each in spans)
    return first.text == second.text and any(_overlap(one.guess, other.guess) for one, other in pairs)


def _overlap(one: Span | None, other: Span | None) -> bool:
    return one is not None and other is not None and one[0] < other[1] and other[0] < one[1]


def _extent(item: Node) -> tuple[int, int, float]:
    """Of two views of one item, the larger is the one that the end of a chunk did not cut."""
    spans = (node.field.span for node in item.facts.values() if node.field.span)
    return len(item.facts), sum(end - start for start, end in spans), item.confidence
