"""A list or a dict as pandas writes it into a cell: in Python's notation, or in NumPy's, with no commas."""

from __future__ import annotations

import ast
import re
from datetime import date, datetime, time
from typing import Any

_TOKEN = re.compile(r"""b?'(?:\\.|[^'\\])*'|b?"(?:\\.|[^"\\])*"|[-+]?[\w.]+(?:(?<=[\d.]e)[-+]\d+)?|\S""")
_MISSING = ("nan", "NaN", "NaT", "NA")
_MOMENTS = {"date": date, "datetime": datetime, "time": time}
_WRAPPERS = re.compile(r"array|list|Decimal|Timestamp|UUID|str_|(u?int|float|datetime)\d+")


def python_data(text: str) -> Any:
    """Its JSON data. A `ValueError` for any other text. Nothing in it is run."""
    try:
        return _data(ast.parse(_with_commas(text), mode="eval").body)
    except (SyntaxError, TypeError, RecursionError, MemoryError, OverflowError) as error:
        raise ValueError(str(error)) from None


def _with_commas(text: str) -> str:
    """Python would take `['a' 'b']` for `['ab']`."""
    tokens, last = [], "["
    for token in _TOKEN.findall(text):
        is_call = token == "(" and last.rpartition(".")[2].isidentifier()
        is_next_value = last not in "[{(,:=" and token not in "]}),:=" and not is_call
        tokens += [","] * is_next_value + [last := token]
    return " ".join(tokens)


def _data(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return list(map(_data, items))
        case ast.Dict(keys, values):
            return {str(_data(key)): _data(value) for key, value in zip(keys, values, strict=True)}
        case ast.Constant(None | bool() | int() | float() | str() as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.Name(name) if name in _MISSING:
            return None
        case ast.Attribute(attr="True_" | "False_" as name):
            return name == "True_"
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments, keywords) if arguments:
            if _WRAPPERS.fullmatch(name):
                return _data(arguments[0])
            if name in _MOMENTS and not keywords:
                return _MOMENTS[name](*map(_data, arguments)).isoformat()
    raise ValueError("this is no data")
