"""A text with the line wraps of its prose undone, as a model is shown it.

A model reads a line break as the end of a name, which it is in a form or a table, and is not in a
wrapped paragraph. Each change here is one that a verbatim value may have too (see `boundaries.joints`).
"""

from __future__ import annotations

import re

from structgen.generation.grounding.readings.folding import UNSPACED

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


def _join_lines(paragraph: str) -> str:
    """From the last line up, since a sentence that goes on has to come to an end."""
    *lines, last = paragraph.split("\n")
    width = max(len(line.strip()) for line in (*lines, last))
    parts, following, will_end = [last], last.strip(), bool(_SENTENCE_END.search(last))
    for line in reversed(lines):
        own = line.strip()
        is_wrapped = will_end and _is_wrapped(own, following, width)
        if is_wrapped and own[-1] not in "-\xad\u2010":
            parts[-1] = parts[-1].lstrip()
            parts.append(line.rstrip() + ("" if _is_han(own[-1]) and _is_han(following[0]) else " "))
        else:
            parts.append(f"{line}\n")
        following, will_end = own, is_wrapped or bool(_SENTENCE_END.search(line))
    return "".join(reversed(parts))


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
