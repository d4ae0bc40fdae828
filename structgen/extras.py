"""The libraries that only some file formats need, imported when such a file turns up."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from structgen.errors import OptionError


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise OptionError(
            f"{module.partition('.')[0]} is not installed; install structgen with its `{extra}` extra"
        ) from None
