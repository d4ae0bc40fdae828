"""Jinja as chat templates expect it. A template comes with a download, so it runs in a sandbox."""

from __future__ import annotations

import json
from datetime import date
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import SandboxedEnvironment


def render(source: str, variables: dict[str, Any]) -> str:
    """The template may change lists and dicts, as Kimi's does, so `variables` must be its own copies."""
    today = date.today()
    dates = {"datetime": today.strftime("%b %d %Y"), "date_string": today.strftime("%d %b %Y")}
    return _compiled(source).render(dates | variables, strftime_now=today.strftime)


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training, and changes nothing."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: Any, **keywords: Any) -> str:
    return json.dumps(value, **{"ensure_ascii": False, "default": list, **keywords})  # `map` is lazy.


@lru_cache(maxsize=8)
def _compiled(source: str) -> jinja2.Template:
    environment = SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", _GenerationTag]
    )
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _refuse
    return environment.from_string(source)
