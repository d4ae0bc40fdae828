"""The schema's words in the source: an option's name, and a field's name as a label or a column heading."""

from __future__ import annotations

import json
import math
import re
import string
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np

from structgen.generation.choosing.features import Feature, Named, for_absence
from structgen.generation.choosing.features.layout import layout_of, running
from structgen.generation.choosing.features.overlap import grams, overlaps, plain_words
from structgen.generation.choosing.slot import Candidate, Column, Indices, Name, Slot
from structgen.generation.grounding.spans import Spans

_LABEL_WORDS = 4
_CURRENCY_CODE = re.compile(rb'"[A-Z]{3}"')


class Names(Feature):
    def values(self, slot: Slot, candidates: Sequence[Candidate]) -> Iterator[Named]:
        if options := [each for each in candidates if each.kind == "option"]:
            names = tuple(
                "" if each.text in (b"true", b"false") else str(json.loads(each.text)) for each in options
            )
            meanings = tuple(each.meaning for each in options)
            found = np.maximum(overlaps(names, slot.source), overlaps(meanings, slot.source))
            overlap = np.zeros(len(candidates))
            overlap[[each.kind == "option" for each in candidates]] = found
            overlap *= [each.text not in slot.listed for each in candidates]  # Its words are spoken for.
            yield "option: its words", overlap * math.log(len(options))
            yield "option: its currency sign", [_has_sign(slot.source, each.text) for each in candidates]
            signs = np.array([(each.text == b"true") - (each.text == b"false") for each in candidates])
            yield "option: true", signs
            yield "option: true, and the source has the name", signs * _named(slot.source, slot.name.key)
        yield "absent: the source has the name", for_absence(candidates, _named(slot.source, slot.name.key))
        if candidates[-1].kind == "container" and not slot.is_item:
            least = min((_named(slot.source, word) for word in plain_words(slot.name.key).split()), default=1)
            yield "absent: the source lacks a word of the name", for_absence(candidates, 1 - 2 * least)
        if slot.previous_spans and candidates[-1].kind == "container":
            layout = layout_of(slot.source)
            line = layout.line[layout.extent(slot.previous_spans)[1]] + 1
            if line < layout.lines:
                labelled = _of_other_lists(slot)[layout.line_starts[line] : layout.line_starts[line + 1]]
                yield "absent: next line has another field's label", for_absence(candidates, labelled.max())

    def starts(self, slot: Slot, firsts: Indices) -> Iterator[Named]:
        for side, place in enumerate(("label", "heading")):
            own, described = _fits(slot.source, slot.name, side)
            rivals = _best_fit(slot.source, tuple(n for n in slot.names if n.key != slot.name.key), side)
            yield f"{place}: the name", own[firsts]
            yield f"{place}: in the description", described[firsts]
            yield f"{place}: another field fits better", (rivals - own - described / 2).clip(0)[firsts]
        if slot.row:
            layout = layout_of(slot.source)
            lines = np.maximum.reduceat(_of_other_lists(slot), layout.line_starts[:-1])
            yield "label: the line is another field's", lines[layout.line[firsts]]

    def spans(self, slot: Slot, firsts: Indices, lasts: Indices) -> Iterator[Named]:
        others = " ".join(name.description for name in slot.names if name != slot.name)
        keys = " ".join(name.key for name in slot.names)
        texts = {"its description": slot.name.description, "other descriptions": others, "keys": keys}
        for name, text in texts.items():
            totals = _words_in(slot.source, text)
            yield f"span: words of {name}", (totals[lasts + 1] - totals[firsts]) / (lasts - firsts + 1)


def _has_sign(source: str, option: bytes) -> bool:
    """Whether the option is the code of a currency whose sign the source has: `£` for GBP, `$` for CAD."""
    if not _CURRENCY_CODE.fullmatch(option):
        return False
    from babel.numbers import get_currency_symbol

    sign = get_currency_symbol(json.loads(option), "en").lstrip(string.ascii_uppercase)
    return bool(sign) and sign in source


def _of_other_lists(slot: Slot) -> Column:
    """For each word, how well its label fits a field outside of the slot's list."""
    inside = slot.pattern.rpartition("/*")[0] + "/*"
    return _best_fit(slot.source, tuple(n for n in slot.names if not n.pattern.startswith(inside)), 0)


@lru_cache(maxsize=1024)
def _best_fit(source: str, names: tuple[Name, ...], side: int) -> Column:
    fits = (own + described / 2 for own, described in (_fits(source, name, side) for name in names))
    found: Column = np.max([np.zeros(layout_of(source).size), *fits], axis=0)
    return found


@lru_cache(maxsize=1024)
def _fits(source: str, name: Name, side: int) -> tuple[Column, Column]:
    """For each word's label or heading: its Dice overlap with the key, and its share in the description."""
    labels, indices = _labels(source)[side]
    key, description = grams(name.key), grams(name.description)
    own = [2 * len(label & key) / (len(label) + len(key) or 1) for label in labels]
    described = [len(label & description) / (len(label) or 1) for label in labels]
    return np.array(own)[indices], np.array(described)[indices]


@lru_cache(maxsize=64)
def _labels(source: str) -> list[tuple[list[frozenset[str]], Indices]]:
    """For the words to the left and for those above: the distinct labels, and each word's own."""
    layout = layout_of(source)
    texts, is_word = layout.spans.texts, ~layout.is_number & ~layout.is_mark
    left: list[str] = []
    above: list[str] = []
    headings: dict[int, str] = {}
    previous = ""
    for line, (start, end) in enumerate(zip(layout.line_starts, layout.line_starts[1:], strict=False)):
        words: list[str] = []
        for index in range(start, end):
            left.append(" ".join(words[-_LABEL_WORDS:]))
            # A label reaches past numbers, as in `VAT 19 % 4.10`. A word after them begins a new one.
            if is_word[index]:
                is_new = layout.numbers_before[index] and not is_word[index - 1]
                words = [texts[index]] if is_new else [*words, texts[index]]
        cells = {
            int(column): " ".join(texts[index] for index in indices if is_word[index])
            for column, indices in groupby(range(start, end), layout.column.__getitem__)
        }
        is_table = layout.cells[line] > 1
        continues = is_table and line > 0 and layout.cells[line - 1] == layout.cells[line]
        if continues:
            above += (headings.get(column, "") for column in layout.column[start:end].tolist())
        else:
            above += ["" if is_table else previous] * (end - start)
            headings = cells
        previous = cells[0] if end - start <= _LABEL_WORDS and 0 in cells else ""
    found = []
    for labels in (left, above):
        numbers = {label: number for number, label in enumerate(dict.fromkeys(["", *labels]))}
        found.append((list(map(grams, numbers)), np.array([numbers[each] for each in labels], np.intp)))
    return found


@lru_cache(maxsize=1024)
def _words_in(source: str, text: str) -> Indices:
    """Running sums over the source's words of whether a text has each."""
    layout, known = layout_of(source), _words(text)
    return running(np.array([word in known and len(word) > 2 for word in layout.folded], bool))


@lru_cache(maxsize=256)
def _words(text: str) -> frozenset[str]:
    return frozenset(Spans(plain_words(text)).texts)


@lru_cache(maxsize=1024)
def _named(source: str, name: str) -> float:
    key = grams(name)
    return len(key & grams(source)) / (len(key) or 1)
