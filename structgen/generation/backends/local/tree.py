"""The contents of the KV cache as a prefix tree, with a node for each token or image that was evaluated.

A node stays in the tree while a sequence of the cache ends at it or below it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from structgen.generation.decode.needs import Item


class PrefixNode:
    __slots__ = ("children", "depth", "item", "parent", "position", "sequences")

    def __init__(self, parent: PrefixNode | None = None, item: Item = -1) -> None:
        self.parent: PrefixNode = parent or self
        self.item = item
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.position: int = 0
        """That of the next token. An image may take several."""
        if parent is not None:
            self.position = parent.position + (1 if isinstance(item, int) else item.positions)
        self.children: dict[Item, PrefixNode] = {}
        self.sequences: tuple[int, ...] = ()
        """Those that end here."""

    def child(self, item: Item) -> PrefixNode:
        if (child := self.children.get(item)) is None:
            child = self.children[item] = PrefixNode(self, item)
        return child

    def ancestor(self, depth: int) -> PrefixNode:
        node = self
        while node.depth > depth:
            node = node.parent
        return node

    def lineage(self) -> Iterator[PrefixNode]:
        """This node and those above it, up to the root."""
        node = self
        while node.depth:
            yield node
            node = node.parent
        yield node

    def items(self) -> list[Item]:
        return [node.item for node in self.lineage()][-2::-1]

    def follow(self, items: Sequence[Item]) -> PrefixNode:
        """The end of the longest prefix of `items` in the tree. This node is, or was, on the way there."""
        node = self
        while node.depth and not (node.sequences or node.children):
            node = node.parent
        while node.depth < len(items) and (child := node.children.get(items[node.depth])):
            node = child
        return node

    def holder(self) -> int:
        """A sequence that runs through this node."""
        node = self
        while not node.sequences:
            node = next(reversed(node.children.values()))
        return node.sequences[-1]

    def release(self, sequence: int) -> None:
        """A sequence no longer ends here. The nodes that only it held leave the tree."""
        node, others = self, list(self.sequences)
        others.remove(sequence)
        self.sequences = tuple(others)
        while node.depth and not (node.sequences or node.children):
            del node.parent.children[node.item]
            node = node.parent
