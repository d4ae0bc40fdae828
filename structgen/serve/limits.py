"""What one request may ask of the server."""

from __future__ import annotations

from dataclasses import dataclass

from structgen.limits import Limits
from structgen.llama.checks import check_integer, check_number


@dataclass(frozen=True, slots=True, kw_only=True)
class ServerLimits:
    """Limits on the requests that a server accepts."""

    body_bytes: int = 16 << 20
    """Size of a request, with its images. Past it comes a 413."""
    schema_bytes: int = 256 << 10
    """Size of a request's schema, tools or grammar. Past it comes a 400."""
    compile_seconds: float = 10.0
    """Time that compiling those may take. Past it comes a 400."""
    queue: int = 64
    """Requests under way or waiting. Past it comes a 429."""

    def __post_init__(self) -> None:
        for name in ("body_bytes", "schema_bytes", "queue"):
            check_integer(name, getattr(self, name), 1)
        check_number("compile_seconds", self.compile_seconds, 0, above=True)


GRAMMAR_LIMITS = Limits(rules=50_000, matcher_work=5_000_000)
"""Tighter than the library's, since every request in a batch waits for each mask."""
