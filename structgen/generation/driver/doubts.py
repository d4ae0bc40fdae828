"""Which values need review, for a model that has no thresholds of its own."""

from __future__ import annotations

from dataclasses import replace

from structgen.generation.driver.jobs import Waits


def flagging(steps: Waits, below: float) -> Waits:
    """A value with no confidence is flagged only if it was cut, since nothing else is known of it."""
    result = yield from steps
    fields = {}
    for pointer, field in result.fields.items():
        is_unlikely = field.confidence is not None and field.confidence < below
        is_doubtful = field.needs_review or is_unlikely or pointer in result.truncated
        fields[pointer] = replace(field, needs_review=is_doubtful)
    return replace(result, fields=fields)
