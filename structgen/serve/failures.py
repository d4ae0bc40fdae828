"""Errors in OpenAI's form. Its clients try again after a 429 or a 5xx, so a request's own fault is a 400."""

from __future__ import annotations

import json
import logging
import re
from typing import Any

from starlette.responses import Response

from structgen.errors import (
    BudgetError,
    MaxTokensError,
    ModelError,
    ServerError,
    StructgenError,
    TruncationError,
    ValidationError,
)

HUNG_UP = 499
"""nginx's status for a client that left before its answer. It appears only in the metrics."""

_TYPES = {401: "authentication_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 429: {"Retry-After": "1"}}
_LIBRARY_REMEDY = re.compile(r", or raise the limit with Limits\(.*?\)|,( or)? pass split=True")

_log = logging.getLogger("structgen.serve")


class RequestError(Exception):
    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.message, self.param = status, code, message, param

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "invalid_request_error" if self.status < 500 else "server_error")
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}}

    def response(self) -> Response:
        return json_response(self.body(), self.status, _HEADERS.get(self.status))


def json_response(data: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """In ASCII, as a lone surrogate that a request holds has no UTF-8."""
    return Response(json.dumps(data), status, headers, "application/json")


def as_request_error(error: Exception, param: str | None = None, n_ctx: int | None = None) -> RequestError:
    match error:
        case RequestError():
            return error
        case MaxTokensError():
            return RequestError(400, "invalid_value", error.message, "max_tokens")
        case BudgetError():  # LiteLLM, and so DSPy, knows it by these words, and LangChain by the code.
            size = f"{n_ctx or error.available} tokens" if n_ctx or error.available else "exceeded"
            message = (
                f"This model's maximum context length is {size}: {_LIBRARY_REMEDY.sub('', error.message)}"
            )
            return RequestError(400, "context_length_exceeded", message, "messages")
        case ValidationError() | TruncationError():
            return RequestError(400, "no_valid_answer", str(error))
        case ServerError():
            return RequestError(502, "upstream_error", error.message)
        case StructgenError() if not isinstance(error, ModelError):
            return RequestError(400, "invalid_value", _LIBRARY_REMEDY.sub("", str(error)), param)
        case RecursionError():
            return RequestError(400, "invalid_value", "the request is nested too deeply; flatten it", param)
    _log.error("a request failed", exc_info=error)
    return RequestError(500, "internal_error", "the request failed in the server; its log says why")
