"""Characters as a reader of the page would type them."""

from __future__ import annotations

import re
import unicodedata

_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_GLYPH_FORMS = re.compile("[\u2e80-\u2fdf\uf900-\ufdff\ufe70-\ufefc]")
"""Radicals, ligatures and positional forms, to which fonts map the glyphs of ordinary letters."""


def raised(text: str) -> str:
    """As a superscript, so that its digits do not join the number before it."""
    return text.translate(_SUPERSCRIPTS)


def typed(text: str) -> str:
    return (
        text
        if text.isascii()
        else _GLYPH_FORMS.sub(lambda form: unicodedata.normalize("NFKC", form[0]), text)
    )
