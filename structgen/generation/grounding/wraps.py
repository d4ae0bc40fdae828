"""A text with the line wraps of its prose undone, as a model is shown it.

A model reads a line break as the end of a name, which it is in a form or a table, and is not in a
wrapped paragraph. Each change here is one that a verbatim value may have too (see `boundaries.joints`).
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import accumulate, compress, islice, pairwise

from structgen.readings.folding import UNSPACED

_HYPHENATED = re.compile(r"(?<![^\W\d_])([^\W\d_]+)[-\xad\u2010][ \t]*\r?\n[ \t]*([^\W\d_]+)")
_PARAGRAPH = re.compile(r"^[^\S\n]*+\S.*+(?:\n[^\S\n]*+\S.*+)+", re.MULTILINE)
_SENTENCE_END = re.compile(r"[.!?؟।](?!\w)|[。！？]")
_ITEM = re.compile(r"[-*•#>|]|\w{1,3}[.)]\s|[^\s:]+(?: [^\s:]+){0,2}[:：](?!\d)")
"""The start of a line of a list or a form."""
_COLUMNS = re.compile(r"[\t|=;{}]|   |\.{4}")
_FULL = 0.75
"""With the next word, a wrapped line would have at least this share of its paragraph's width."""
_SHORTEST_LINE = 20


def unwrap(text: str) -> str:
    if "\n" not in text:
        return text
    return _join_words(_PARAGRAPH.sub(lambda match: _join_lines(match[0]), text))


def wraps(text: str) -> Iterator[int]:
    """The offsets of the line breaks that are only wraps."""
    for match in _PARAGRAPH.finditer(text):
        lines = match[0].split("\n")
        ends = accumulate((len(line) + 1 for line in lines), initial=match.start() - 1)
        yield from compress(islice(ends, 1, None), _wrapped_lines(lines))


def _wrapped_lines(lines: list[str]) -> list[bool]:
    """For each but the last. From the last line up, since a sentence that goes on has to come to an end."""
    width, found = max(len(line.strip()) for line in lines), []
    will_end = bool(_SENTENCE_END.search(lines[-1]))
    for following, line in pairwise(reversed(lines)):
        found.append(will_end and _is_wrapped(line.strip(), following.strip(), width))
        will_end = found[-1] or bool(_SENTENCE_END.search(line))
    return found[::-1]


def _join_lines(paragraph: str) -> str:
    lines = paragraph.split("\n")
    parts = lines[:1]
    for line, is_wrapped in zip(lines[1:], _wrapped_lines(lines), strict=True):
        if is_wrapped and (last := parts[-1].rstrip())[-1] not in "-\xad\u2010":
            parts[-1] = last
            parts.append(("" if _is_han(last[-1]) and _is_han(line.lstrip()[0]) else " ") + line.lstrip())
        else:
            parts.append(f"\n{line}")
    return "".join(parts)


def _is_wrapped(line: str, following: str, width: int) -> bool:
    if len(line) < _SHORTEST_LINE or len(line) + 1 + len(following.split()[0]) < _FULL * width:
        return False
    if (
        not (line[-1].isalnum() or line[-1] in ",&-\xad\u2010")
        or _ITEM.match(following)
        or _COLUMNS.search(line)
    ):
        return False
    words = line.split()
    plain = sum(word[0].isalpha() and not word[0].isupper() for word in words)
    return _is_han(line[-1]) or 3 * plain >= len(words) >= 4


def _is_han(character: str) -> bool:
    """Or kana. Hangul has spaces between its words."""
    return character.isalpha() and UNSPACED <= character < "\ua000"


def _join_words(text: str) -> str:
    """The hyphen goes, unless a capital follows it or the rest of the text shows that it belongs."""
    known = (
        set(re.findall(r"[\w-]+", _HYPHENATED.sub(" ", text).lower())) if _HYPHENATED.search(text) else set()
    )

    def joined(match: re.Match[str]) -> str:
        head, tail = match.groups()
        hyphen = match[0][len(head)]
        if hyphen == "\xad" or (head + tail).lower() in known:
            return head + tail
        if tail[0].isupper() or f"{head}-{tail}".lower() in known:
            return head + hyphen + tail
        return match[0] if tail.lower() in known else head + tail

    return _HYPHENATED.sub(joined, text)
