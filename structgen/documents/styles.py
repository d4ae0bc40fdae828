"""What a web page's own style sheets say of how its elements are displayed, or that they are not."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from structgen.extras import import_extra

_HIDING = {"display": "none", "visibility": "hidden", "opacity": "0"}
_INLINE = (1 << 30, 0, 0)


def displays(tree: Any) -> dict[int, str]:
    """The value of `display` by the `mem_id` of each element that has one. Media queries are ignored."""
    found: dict[int, dict[str, tuple[Any, str]]] = {}
    for order, (nodes, specificity, declarations) in enumerate(_rules(tree)):
        for name, value, is_important in declarations:
            for node in nodes:
                known, ranked = found.setdefault(node.mem_id, {}), ((is_important, specificity, order), value)
                known[name] = max(known.get(name, ranked), ranked)
    result = {}
    for element, known in found.items():
        if any(known[name][1] == _HIDING[name] for name in known):
            result[element] = "none"
        elif "display" in known:
            result[element] = known["display"][1]
    return result


def _rules(tree: Any) -> Iterator[tuple[list[Any], tuple[int, int, int], list[tuple[str, str, bool]]]]:
    css, selectolax = import_extra("tinycss2", "html"), import_extra("selectolax.lexbor", "html")

    def declared(content: Any) -> list[tuple[str, str, bool]]:
        return [
            (each.lower_name, css.serialize(each.value).strip().lower(), each.important)
            for each in css.parse_blocks_contents(content)
            if each.type == "declaration" and each.lower_name in _HIDING
        ]

    rules: dict[tuple[str, str, bool], str] = {}
    for sheet in tree.css("style:not([media]), style[media*=all], style[media*=screen]"):
        for rule in (each for each in css.parse_stylesheet(sheet.text()) if each.type == "qualified-rule"):
            for name, value, is_important in declared(rule.content):
                # A sheet makes text transparent in order to fade it in.
                for selector in css.serialize(rule.prelude).split(",") if name != "opacity" else ():
                    rules.pop(key := (selector.strip(), name, is_important), None)
                    rules[key] = value
    for (selector, name, is_important), value in rules.items():
        with suppress(selectolax.SelectolaxError):  # A browser also skips what it cannot parse.
            yield tree.css(selector), _specificity(selector), [(name, value, is_important)]
    for node in tree.css("[style]"):
        yield [node], _INLINE, declared(node.attributes["style"] or "")


def _specificity(selector: str) -> tuple[int, int, int]:
    return (
        selector.count("#"),
        len(re.findall(r"[.\[:]", selector)),
        len(re.findall(r"(?:^|[\s>+~])\w", selector)),
    )
