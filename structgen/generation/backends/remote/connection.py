"""HTTP to a model server: the key, time-outs, bounded retries, and its errors as ours."""

from __future__ import annotations

import json
import re
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, TypeAlias, TypeVar

import httpx

from structgen.errors import BudgetError, ClosedError, ServerError, StructgenError
from structgen.generation.backends.remote.address import key_for, parse_address
from structgen.limits import DEFAULT_LIMITS

T = TypeVar("T")
Data: TypeAlias = dict[str, Any]

_BUSY = {429, 502, 503, 504}
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_TOO_LONG = re.compile(
    r"context_length_exceeded|(maximum|exceeds the|model's|available) context (length|size|window)"
    r"|context (length|overflow).*(tokens to keep|not enough)|greater than the context length",
    re.IGNORECASE,
)
_CONNECT_SECONDS = 10.0
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0


class TransientError(ServerError):
    """Another try may succeed."""

    def __init__(self, message: str, *, pause: float | None = None, is_loading: bool = False) -> None:
        super().__init__(message)
        self.pause, self.is_loading = pause, is_loading


class WrongServerError(ServerError):
    """The server is not of the kind that it was taken for."""


class RefusedError(ServerError):
    """The server gave a reason of its own, which may name a member of the request."""

    def __init__(self, message: str, reason: str, param: str) -> None:
        super().__init__(message)
        self.words = {param, *re.findall(r"\b(?!stream\b)\w+", reason.lower())}
        """Any reason may speak of a stream, so only `param` can name that member."""


class OverloadError(ServerError):
    """The requests under way overflowed a context that they share."""


class Connection:
    """Threads may share it. Redirects are not followed, so the key goes to no other address."""

    def __init__(self, url: str, api_key: str | None, timeout: float, retries: int) -> None:
        base = parse_address(url)
        key = key_for(base, api_key)
        self.name = str(base.copy_with(userinfo=b"")).rstrip("/")
        self._timeout, self._retries = timeout, retries
        self._client = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            limits=httpx.Limits(max_connections=None),
            trust_env=base.host not in _LOOPBACK,  # A proxy would take loopback for its own.
        )

    def persist(self, attempt: Callable[[], T], cancelled: threading.Event | None = None) -> T:
        """Waiting for a server that is loading its model counts against the time-out, not the retries."""
        deadline, failures = time.monotonic() + self._timeout, count()
        while True:
            try:
                return attempt()
            except TransientError as error:
                failure = 0 if error.is_loading else next(failures)
                if time.monotonic() > deadline if error.is_loading else failure >= self._retries:
                    tries = f" (tried {failure + 1} times)" if failure else ""
                    raise ServerError(error.message + tries) from error.__cause__
                pause = _FIRST_PAUSE * 2 ** min(failure, 10) if error.pause is None else error.pause
                if (cancelled or threading.Event()).wait(min(pause, _LONGEST_PAUSE)):
                    raise ServerError("the request was cancelled") from None

    def get(self, path: str, body: Data | None = None) -> Data:
        """`ask`, with the retries."""
        return self.persist(lambda: self.ask(path, body))

    def ask(self, path: str, body: Data | None = None) -> Data:
        """One try at a POST, or without a body at a GET."""
        with self._response(path, body) as response:
            return self._object(b"\n".join(self._lines(response)))

    def events(self, path: str, body: Data) -> Generator[Data]:
        """One try at server-sent events or JSON lines. Closing it hangs up, which stops the server's work."""
        with self._response(path, body) as response:
            lines, last_event = self._lines(response), time.monotonic()
            for line in lines:
                if line.strip() == b"{":  # The server does not stream, and indents its reply.
                    line = b"".join([b"{", *lines])
                field, _, data = (b"data:" + line if line.startswith(b"{") else line).partition(b":")
                if data.strip() == b"[DONE]":
                    return
                if field in (b"data", b"error"):
                    event = self._object(data)
                    if field == b"error" or event.get("error"):
                        raise self._refusal(500, event)
                    yield event
                    last_event = time.monotonic()
                elif time.monotonic() - last_event > self._timeout:  # Pings keep the socket from timing out.
                    raise self._silence()

    def check_wanted(self, cancelled: threading.Event | None = None) -> None:
        if self._client.is_closed:
            raise ClosedError(f"the model {self.name} is closed; load it again")
        if cancelled is not None and cancelled.is_set():
            raise ServerError("the request was cancelled")

    def close(self) -> None:
        self._client.close()

    def unexpected(self, what: str) -> WrongServerError:
        return WrongServerError(
            f"{self.name} {what}; check that it is a recent llama-server or an OpenAI-compatible API"
        )

    @contextmanager
    def _response(self, path: str, body: Data | None) -> Iterator[httpx.Response]:
        self.check_wanted()
        method, headers = "GET" if body is None else "POST", {"Content-Type": "application/json"}
        content = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
        try:
            with self._client.stream(method, path, content=content, headers=headers) as response:
                if response.status_code != 200:
                    raise self._failure(response)
                yield response
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            raise self._silence() from None
        except httpx.RequestError as error:
            reason = str(error) or type(error).__name__
            raise TransientError(
                f"the connection to {self.name} failed ({reason}); check that a server is running there"
            ) from error

    def _lines(self, response: httpx.Response) -> Iterator[bytes]:
        """Not httpx's own, which also end at U+2028 and the like, inside an answer."""
        line = bytearray()
        for chunk in response.iter_bytes():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield bytes(line + end)
                line.clear()
            line += rest
            if len(line) > DEFAULT_LIMITS.record_bytes:
                raise self.unexpected(f"sent a line of more than {DEFAULT_LIMITS.record_bytes:,} bytes")
        yield bytes(line)

    def _object(self, data: bytes) -> Data:
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(data), dict):
                return parsed
        raise self.unexpected(
            f"sent {data[:80].decode(errors='replace').strip()!r}, which is not a JSON object"
        )

    def _failure(self, response: httpx.Response) -> StructgenError:
        try:
            body = json.loads(b"\n".join(self._lines(response)))
        except (ValueError, RecursionError, ServerError):  # A proxy's page.
            body = response.reason_phrase
        error = self._refusal(response.status_code, body)
        pause = response.headers.get("Retry-After", "")
        if isinstance(error, TransientError) and pause.isdecimal():
            error.pause = float(pause)
        return error

    def _refusal(self, status: int, body: Any) -> StructgenError:
        details = _innermost(body)
        match details:
            case {"type": "exceed_context_size_error", "n_prompt_tokens": int(needed), "n_ctx": int(n_ctx)}:
                return BudgetError(
                    f"the prompt has {needed:,} tokens, and {self.name} has room for {n_ctx:,} in a request; "
                    "shorten it, or start the server with a larger --ctx-size",
                    needed=needed,
                    available=n_ctx,
                )
        reason = str(details.get("message", details) if isinstance(details, dict) else details)[:500]
        answer = f"answered {status} ({reason})"
        if reason == "Context size has been exceeded.":
            return OverloadError(f"{self.name} {answer}; start it with a larger --ctx-size")
        if _TOO_LONG.search(f"{member(details, 'code', str)} {reason}"):  # It gives no sizes in a fixed form.
            remedy = "shorten the prompt, pass split=True, or give the server a larger context"
            return BudgetError(f"{self.name} {answer}; {remedy}", needed=1, available=0)
        if status in _BUSY:
            return TransientError(
                f"{self.name} {answer}; try again later", is_loading=reason == "Loading model"
            )
        if 300 <= status < 400:
            return ServerError(f"{self.name} {answer}; load the address that it redirects to")
        if status in (404, 405):
            return self.unexpected(answer)
        remedy = "its log may say more"
        if status in (401, 403):  # OpenAI also answers 403 to `logprobs` for a reasoning model.
            remedy = f"give its key as api_key=, or set STRUCTGEN_SERVER_KEYS to {self.name}=KEY"
        return RefusedError(f"{self.name} {answer}; {remedy}", reason, member(details, "param", str) or "")

    def _silence(self) -> ServerError:
        return ServerError(
            f"{self.name} sent nothing for {self._timeout:g} s; raise timeout= if it is only slow"
        )


def _innermost(body: Any) -> Any:
    """Gemini puts an error in a list, and Ollama hands on the one of its runner as a text of JSON."""
    match body:
        case [inner, *_] | {"error": dict(inner)}:
            return _innermost(inner)
        case {"error": str(text)} if "message" not in body:
            with suppress(ValueError, RecursionError):
                return _innermost(json.loads(text))
            return text
    return body


def member(data: Any, name: str, kind: type[T]) -> T | None:
    """A server's JSON is not trusted to have any form."""
    value = data.get(name) if isinstance(data, dict) else None
    return value if isinstance(value, kind) else None
