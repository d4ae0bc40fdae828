"""Functions as a target: the model names one and gives its arguments. No function is ever called.

Importing this module does not load Pydantic.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that the model asks for. To make it, write `call.function(**call.arguments)`."""

    function: Callable[..., Any] | None
    """None for a tool that was given as a definition."""
    name: str
    arguments: dict[str, Any]
    """Validated, and so of the annotated types. A parameter that was left to its default is absent."""


_SECTION = re.compile(
    r"^(?:(?:(?:Keyword )?(?:Args|Arguments)|Parameters|Returns?|Yields?|Raises|Examples?|Notes?):$"
    r"|[A-Z][\w ]*\n-{3,}$|:\w[^:\n]*:)",
    re.MULTILINE,
)
_PARAMETERS = re.compile(r"(?:Keyword |Other )?(?:Args|Arguments|Parameters)\b")
_SPHINX_ENTRY = re.compile(r":(?:param|parameter|arg|keyword) (?:.* )?(\w+):")
_GOOGLE_ENTRY = re.compile(r"(\w+)(?: *\(.*?\))? *:(.*)", re.DOTALL)
_NUMPY_ENTRY = re.compile(r"(\w+(?:, *\w+)*)[^\n]*(.*)", re.DOTALL)


def read_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    """What a function does, and each parameter's description, in Google's, NumPy's or Sphinx's style."""
    summary, *bodies = _SECTION.split(docstring)
    descriptions = {}
    for heading, body in zip(_SECTION.findall(docstring), bodies, strict=True):
        if match := _SPHINX_ENTRY.match(heading):
            descriptions[match[1]] = body
        elif _PARAMETERS.match(heading):
            syntax = _NUMPY_ENTRY if heading.endswith("-") else _GOOGLE_ENTRY
            for entry in re.split(r"\n(?=\S)", inspect.cleandoc(body)):
                if match := syntax.match(entry):
                    descriptions |= dict.fromkeys(re.findall(r"\w+", match[1]), match[2])
    return " ".join(summary.split()), {name: " ".join(text.split()) for name, text in descriptions.items()}
