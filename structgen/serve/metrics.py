"""Prometheus metrics. Each application has a registry of its own."""

from __future__ import annotations

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from structgen.generation.result import Usage

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250)
_TOKENS = ("prompt", "cached", "completion", "forced", "reasoning")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("structgen_requests", "By HTTP status.", ["status"], registry=registry)
        self.admitted = Gauge("structgen_requests_admitted", "Under way or waiting.", registry=registry)
        self.running = Gauge("structgen_requests_running", "Handed to the model.", registry=registry)
        self._tokens = Counter("structgen_tokens", "Of answered requests.", ["kind"], registry=registry)
        self._retries = Counter("structgen_retries", "Answers that failed validation.", registry=registry)
        self._seconds = Histogram(
            "structgen_generation_seconds",
            "Without the wait in the queue.",
            buckets=_SECONDS,
            registry=registry,
        )

    def record(self, usage: Usage) -> None:
        for kind in _TOKENS:
            self._tokens.labels(kind).inc(getattr(usage, f"{kind}_tokens"))
        self._retries.inc(usage.retries)
        self._seconds.observe(usage.total_seconds)
