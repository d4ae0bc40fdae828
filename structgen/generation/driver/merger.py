"""The answers to the chunks of a source, merged into one.

Lists are joined, objects are merged key by key, and any other value is the most confident of those given.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from statistics import fmean
from typing import Any

from structgen.documents.excerpts import Excerpt
from structgen.generation.driver.partial import is_divisible
from structgen.generation.grounding.spans import Span
from structgen.generation.result import Field, Repair, Reply
from structgen.schema.algebra import objects
from structgen.schema.algebra.instances import Instances
from structgen.schema.algebra.operations import Algebra
from structgen.schema.shapes import Alternative, Array, Object, Shape, child_pointer
from structgen.schema.target import Target


@dataclass(frozen=True)
class Fragment:
    """A value in the answer to one chunk, with its spans in the whole source."""

    value: Any
    """A scalar, or a list or dict of nodes."""
    chunk: Excerpt
    field: Field
    is_cut: bool
    repair: Repair | None

    @classmethod
    def of(cls, reply: Reply, chunk: Excerpt) -> Fragment:
        repairs = {each.pointer: each for each in reply.repairs}

        def node(data: Any, pointer: str) -> Fragment:
            if isinstance(data, dict):
                data = {key: node(member, child_pointer(pointer, key)) for key, member in data.items()}
            elif isinstance(data, list):
                data = [node(item, child_pointer(pointer, index)) for index, item in enumerate(data)]
            field = reply.fields.get(pointer, Field())
            field = replace(field, span=field.span and chunk.in_source(field.span))
            return cls(data, chunk, field, pointer in reply.truncated, repairs.get(pointer))

        return node(json.loads(reply.text), "")

    @cached_property
    def data(self) -> Any:
        if isinstance(self.value, dict):
            return {key: member.data for key, member in self.value.items()}
        return [item.data for item in self.value] if isinstance(self.value, list) else self.value

    @cached_property
    def text(self) -> str:
        return json.dumps(self.data, sort_keys=True)

    def walk(self, pointer: str = "") -> Iterator[tuple[str, Fragment]]:
        """Itself and all that it holds, in the order of the text."""
        yield pointer, self
        if isinstance(self.value, dict | list):
            for key, member in self.value.items() if isinstance(self.value, dict) else enumerate(self.value):
                yield from member.walk(child_pointer(pointer, key))

    @cached_property
    def scalars(self) -> dict[str, Fragment]:
        """The scalars in it that are not null."""
        return {at: node for at, node in self.walk() if not isinstance(node.value, dict | list | None)}

    @property
    def confidence(self) -> float:
        return fmean(node.field.confidence or 0.0 for node in self.scalars.values() or [self])


class Merger:
    def __init__(
        self, target: Target, answers: Sequence[Fragment], rejected: Collection[tuple[str, str]]
    ) -> None:
        """`rejected` are the pointers and texts of values that have failed validation."""
        self._rejected = rejected
        self._algebra, self._instances = Algebra(target.limits), Instances(target.limits)
        self.missing: dict[str, list[Excerpt]] = {}
        """The required fields that no chunk has filled, each with the chunks, likeliest to have it first."""
        self.root = self._merged(target.shape, answers, "")

    def _merged(self, shape: Shape, nodes: Sequence[Fragment], pointer: str) -> Fragment:
        nodes = [
            replace(node, value=None, field=Field(0.0)) if self._is_rejected(pointer, node) else node
            for node in nodes
        ]
        given = [node for node in nodes if node.scalars]
        given = [node for node in given if node.value != "" and not _is_cut_short(node, given)] or given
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
            best = self._joined(option, alike, pointer)
            if len(best.value) >= option.min_items:
                return best
        elif given:
            return best
        self.missing[pointer] = [
            node.chunk for node in sorted(nodes, key=lambda node: (not node.scalars, node.confidence))
        ]
        return best

    def _is_rejected(self, pointer: str, node: Fragment) -> bool:
        return "" in node.scalars and (pointer, node.text) in self._rejected

    def _is_part_of(self, option: Alternative, node: Fragment) -> bool:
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
            if "" in member.scalars and not self._instances.fitting(shape, member.value):
                return False
        return node.value.keys() >= set(option.required)

    def _members(self, option: Object, nodes: Sequence[Fragment], pointer: str) -> dict[str, Fragment]:
        given: dict[str, list[Fragment]] = {key: [] for key in objects.named_keys(option)}
        for node in nodes:
            for key, member in node.value.items():
                given.setdefault(key, []).append(member)
        members = {}
        for key, found in given.items():
            shape = objects.value_of(self._algebra, option, key)
            if key in option.required or any(
                each.scalars or self._instances.fitting(shape, each.data) for each in found
            ):
                members[key] = self._merged(shape, found, child_pointer(pointer, key))
        return members

    def _joined(self, option: Array, lists: Sequence[Fragment], pointer: str) -> Fragment:
        """If there are too many items the most confident stay, and the list counts as cut."""
        views: list[list[Fragment]] = []  # For each item, what each chunk has made of it.
        latest: list[list[Fragment]] = []
        for each in lists:
            known = _duplicates(latest, each.value)
            latest = [known.get(index, []) for index in range(len(each.value))]
            views += [item for item in latest if not item]
            for item, view in zip(latest, each.value, strict=True):
                item.append(view)
        items = [
            self._merged(option.items, item, child_pointer(pointer, index)) if item[1:] else item[0]
            for index, item in enumerate(views)
        ]
        if option.unique:
            firsts = {item.text: item for item in reversed(items)}
            items = [item for item in items if firsts[item.text] is item]
        ranked = sorted(range(len(items)), key=lambda index: -items[index].confidence)
        kept = [items[index] for index in sorted(ranked[: option.max_items])]
        is_cut = len(kept) < len(items) or any(each.is_cut for each in lists)
        return replace(min(lists, key=lambda each: each.confidence), value=kept, is_cut=is_cut)


def _duplicates(earlier: Sequence[list[Fragment]], later: Sequence[Fragment]) -> dict[int, list[Fragment]]:
    """For each later item that is an earlier one seen again, the views of that. The best matches go first."""
    last = [views[-1] for views in earlier]
    shared = [
        [index for index, item in enumerate(items) if others and _is_within(item, others[0].chunk)]
        for items, others in ((last, later), (later, last))
    ]
    matches: dict[int, int] = {}
    for score, one, other in sorted((-_similarity(last[i], later[j]), i, j) for i, j in product(*shared)):
        if score < 0 and other not in matches and one not in matches.values():
            matches[other] = one
    return {other: earlier[one] for other, one in matches.items()}


def _is_within(item: Fragment, chunk: Excerpt) -> bool:
    return any(_overlap(node.field.span, span) for node in item.scalars.values() for span in chunk.spans)


def _similarity(first: Fragment, second: Fragment) -> float:
    """The values that two items take from one place, less those in which they differ.

    The items of their inner lists count only if they have no other values, as each may have seen only some.
    """
    pointers = first.scalars.keys() & second.scalars.keys()
    own = {at for at in pointers if not any(step.isdecimal() for step in at.split("/"))}
    score = 0.0
    for one, other in ((first.scalars[at], second.scalars[at]) for at in own or pointers):
        if _overlap(one.field.span, other.field.span):
            score += 1
        elif one.text != other.text:
            score -= 1
        elif one.field.span and other.field.span:
            score -= 0.5
    return score


def _is_cut_short(node: Fragment, others: Sequence[Fragment]) -> bool:
    """Whether another chunk has more of the same text."""
    return isinstance(node.value, str) and any(
        isinstance(other.value, str)
        and len(other.value) > len(node.value)
        and _overlap(node.field.span, other.field.span)
        for other in others
    )


def _overlap(one: Span | None, other: Span | None) -> bool:
    return one is not None and other is not None and one[0] < other[1] and other[0] < one[1]
