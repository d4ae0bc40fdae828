"""Values in the form in which they are compared."""

from __future__ import annotations

from typing import Any

from structgen.errors import OptionError


def plain(value: Any) -> Any:
    """A value as JSON data."""
    from pydantic_core import to_jsonable_python

    try:
        return to_jsonable_python(value)
    except ValueError as error:
        raise OptionError(f"cannot score a value that is not JSON data ({error})") from None
