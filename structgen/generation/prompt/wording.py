"""The words for one field of the field table. What a list or a map holds is told with the field itself."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from structgen.compiler import Field, Option, Variant

_DEEPEST_KIND = 3
_LONGEST_NAME = 30
"""A longer meaning of an option gets a line of its own."""
_LONGEST_BOUND = 80
_BOUNDS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "pattern": "matching {}",
}


def kind(field: Field, most_labels: int | None, depth: int = 0) -> str:
    """Such as `list of date or null`, or `LOW = 1 or HIGH = 2`. It is empty for any value."""
    words: dict[str, None] = {}
    labels = 0
    for variant in field.variants:
        if variant.kind == "null" or not _is_listed(variant):
            words[_type(variant, most_labels, depth)] = None
            continue
        for option in variant.options:
            labels += 1
            if most_labels is not None and labels > most_labels:
                words["…"] = None
                break
            words[(f"{option.meaning} = " if _is_named(option) else "") + _json(option.value)] = None
    return " or ".join(filter(None, words)).replace(" or null or null", " or null")


def _is_listed(variant: Variant) -> bool:
    is_boolean = variant.kind == "boolean" and len(variant.options) == 2
    return any(option.meaning for option in variant.options) if is_boolean else bool(variant.options)


def _type(variant: Variant, most_labels: int | None, depth: int) -> str:
    word, given = variant.format or variant.kind, dict(variant.bounds)
    goes_on = depth < _DEEPEST_KIND
    if word == "array" and goes_on and variant.prefix:
        items = [kind(item, most_labels, depth + 1) or "any" for item in variant.prefix]
        word = f"[{', '.join(items + ['...'] * bool(variant.items))}]"
        given = {key: value for key, value in given.items() if value != len(items)}
    elif word == "array" and goes_on:
        inner = kind(variant.items, most_labels, depth + 1) if variant.items else ""
        word = f"list of {inner}" if inner else "list"
    elif word == "object" and not depth and variant.others and not variant.properties:
        values = " or ".join(filter(None, (kind(each, most_labels, depth + 1) for each in variant.others)))
        word = f"object whose values are {values}" if values else word
    elif word == "object" and depth:  # No key says what the items of a list are.
        word = variant.title[:_LONGEST_BOUND] or word
    bounds = [text.format(given[key]) for key, text in _BOUNDS.items() if _is_shown(given.get(key))]
    return "" if word == "any" else ", ".join([word, *bounds])


def _is_shown(bound: Any) -> bool:
    if isinstance(bound, int):  # Python refuses to write out a huge one.
        return bool(abs(bound) < 10**_LONGEST_BOUND)
    return bound is not None and len(str(bound)) <= _LONGEST_BOUND


def _has_meaning(option: Option) -> bool:
    """`DARK_RED` adds nothing to "dark red"."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text).casefold()

    return bool(option.meaning) and letters(option.meaning) != letters(_json(option.value))


def _is_named(option: Option) -> bool:
    return len(option.meaning) <= _LONGEST_NAME and _has_meaning(option)


def _json(value: Any) -> str:
    with suppress(TypeError, ValueError, RecursionError):
        return json.dumps(value, ensure_ascii=False, default=str)
    return ""


def _with_contents(field: Field, label: str = "", depth: int = 0) -> Iterator[tuple[str, Field]]:
    """`field`, and the items and values within it that have no key, each with what to call it."""
    yield label, field
    for variant in field.variants if depth < _DEEPEST_KIND else ():
        if variant.options:
            continue
        inner = [(f"Item {number}", item) for number, item in enumerate(variant.prefix, 1)]
        inner += [("Each item", variant.items)] if variant.items else []
        inner += [("Any other key" if variant.properties else "Each value", each) for each in variant.others]
        for label, each in inner:
            if not (variant.properties and any(held.properties for held in each.variants)):
                yield from _with_contents(each, label, depth + 1)


def objects_in(field: Field) -> Iterator[Variant]:
    """Those with declared keys."""
    found = (variant for _, each in _with_contents(field) for variant in each.variants)
    return iter({each.definition: each for each in found if each.properties and not each.options}.values())


def description(field: Field) -> str:
    """The field's own, that of its type, and those of its items."""
    texts: dict[str, str] = {}
    for label, each in _with_contents(field):
        for text in filter(None, (said.description for said in each.annotations)):
            is_plain = not label or (label == "Each item" and not texts)
            texts.setdefault(text, text if is_plain else f"{label}: {text}")
            label = ""
    return sentences(texts.values())


def sentences(texts: Iterable[str]) -> str:
    """The texts in a row, with a full stop between two that would run together."""
    *others, last = list(texts) or [""]
    return " ".join([*(f"{text}." if text[-1].isalnum() else text for text in others), last])


def examples(field: Field) -> Iterator[str]:
    for label, each in _with_contents(field):
        if texts := list(filter(None, map(_json, each.examples))):
            yield f"{f'{label}, for' if label else 'For'} example: {' or '.join(texts)}."


def notes(field: Field) -> Iterator[str]:
    """A line for each option or branch that has a description of its own. Objects have theirs as headings."""
    objects = {variant.definition for variant in objects_in(field)}
    for _, each in _with_contents(field):
        for variant in each.variants:
            if variant.kind != "null" and _is_listed(variant):
                described = (one for one in variant.options if _has_meaning(one) and not _is_named(one))
                yield from (f"{_json(option.value)}: {option.meaning}" for option in described)
                if len(variant.options) == 1:
                    continue
            text = variant.description
            if text and not (variant.definition in objects and len(objects) > 1):
                labels = " or ".join(_json(option.value) for option in variant.options)
                yield f"{labels or _type(variant, 0, _DEEPEST_KIND) or 'otherwise'}: {text}"


def branch(conjunction: str, variant: Variant, remark: str) -> str:
    """Such as `or Search: Finds orders.`"""
    name = " ".join(filter(None, [conjunction, variant.own_title[:_LONGEST_BOUND]]))
    return f"{name}{remark}: {variant.description}".rstrip()
