"""The recordings on disk: one JSON file for each call, so that neither branches nor processes collide."""

from __future__ import annotations

import json
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from structgen.errors import (
    Attempt,
    BudgetError,
    InputError,
    ModelError,
    Problem,
    StructgenError,
    TruncationError,
    ValidationError,
)
from structgen.files import decode_text
from structgen.generation.driver.validation import check_reply, leaves
from structgen.generation.request import Request
from structgen.generation.result import Alternative, Field, Reply, Result, Usage
from structgen.llama.checks import check_integer, check_number
from structgen.schema.target import parse_json
from structgen.testing.keys import Key, from_lines, to_lines
from structgen.testing.texts import lay_out

FORMAT = "structgen-recording"
VERSION = 1

Recording: TypeAlias = dict[str, Any]

_STEADY_USAGE = ("prompt_tokens", "completion_tokens", "forced_tokens", "reasoning_tokens", "retries")
"""Times and cache hits are left out: they would change in every diff."""
_REMEDY = "mend it, or delete it and record again"


class RecordingError(ModelError):
    """A call has no recording, or one that cannot be used."""


def record(key: Key, request: Request, result: Result[Any]) -> Recording | None:
    """None for a failure that is no property of the call, such as a server that is down."""
    outcome: dict[str, Any]
    match error := result.error:
        case None:
            outcome = {"reply": _reply_data(request, result)}
        case ValidationError():
            attempts = [
                {
                    "text": attempt.text,
                    "problems": [[each.pointer, each.message] for each in attempt.problems],
                }
                for attempt in error.attempts
            ]
            outcome = {"invalid": attempts}
        case TruncationError():
            outcome = {"cut_off": {"message": error.message, "text": error.text, "pointer": error.pointer}}
        case BudgetError():
            sizes = {"needed": error.needed, "available": error.available}
            outcome = {"over_budget": {"message": error.message, **sizes}}
        case _:
            return None
    return {"format": FORMAT, "version": VERSION, **outcome, "call": key}


def replay(path: Path, request: Request) -> Result[Any]:
    """What the file says, validated with today's target. A damaged file raises a `RecordingError`."""
    try:
        outcome = _outcome(read(path), request)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise RecordingError(f"the recording is damaged ({error!r}); {_REMEDY}", path=str(path)) from None
    if isinstance(outcome, StructgenError) and not isinstance(outcome, ValidationError):
        return Result.failure(outcome)
    try:
        return check_reply(request, outcome if isinstance(outcome, Reply) else Reply(outcome.text))
    except ValidationError as error:
        earlier = outcome.attempts[:-1] if isinstance(outcome, ValidationError) else ()
        failure = ValidationError(*earlier, *error.attempts)
        failure.__cause__ = error.__cause__
        failure.add_note(f"The answer was replayed from {path}.")
        return Result.failure(failure)


def read(path: Path) -> Recording:
    try:
        recording = json.loads(decode_text(path.read_bytes(), str(path)), object_pairs_hook=_members)
    except json.JSONDecodeError as error:
        message = f"the recording is not valid JSON ({error.msg}); {_REMEDY}"
        raise RecordingError(message, path=str(path), line=error.lineno, column=error.colno) from None
    except InputError as error:
        raise RecordingError(error.message, path=error.path, line=error.line) from None
    except (OSError, ValueError, RecursionError) as error:
        raise RecordingError(f"cannot read the recording ({error}); {_REMEDY}", path=str(path)) from None
    match recording:
        case {"format": str(name), "version": version} if name == FORMAT and version != VERSION:
            raise RecordingError(
                f"the recording is in version {version!r} of the format, and this structgen reads version "
                f"{VERSION}; upgrade structgen, or run with --structgen-record=all",
                path=str(path),
            )
        case {"format": str(name), "version": _, "call": dict()} if name == FORMAT:
            return dict(recording)
    raise RecordingError(f"this is not a recording; {_REMEDY}", path=str(path))


def read_all(folder: Path) -> Iterator[tuple[Path, Recording]]:
    """Files that are anything else are passed over."""
    for path in sorted(folder.glob("*.json")):
        with suppress(RecordingError):
            yield path, read(path)


def write(path: Path, recording: Recording) -> None:
    """Whole or not at all, since another process may be reading or writing the same file."""
    text = json.dumps(recording, indent=2, ensure_ascii=False) + "\n"
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(text.encode(errors="backslashreplace"))  # Which is JSON's escape for a surrogate.
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise RecordingError(
            f"cannot write the recording ({error.strerror}); set structgen_recordings to a writable folder",
            path=str(path),
        ) from None


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A careless merge leaves both sides of a line, of which a parser would drop one in silence."""
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(name for name, _ in pairs).most_common(1)[0][0]!r} is repeated")
    return members


def _reply_data(request: Request, reply: Reply) -> dict[str, Any]:
    """The answer is a value, which is easier to read and to edit, unless that would lose its spelling."""
    value = parse_json(reply.text) if request.target else None
    is_plain = request.target is not None and lay_out(request.grammar, value) == reply.text
    extras = {
        "reasoning": reply.reasoning and to_lines(reply.reasoning),
        "truncated": reply.truncated,
        "fields": {pointer: data for pointer, field in reply.fields.items() if (data := _field_data(field))},
        "usage": {name: count for name in _STEADY_USAGE if (count := getattr(reply.usage, name))},
    }
    answer = {"value": value} if is_plain else {"text": to_lines(reply.text)}
    return answer | {name: extra for name, extra in extras.items() if extra}


def _field_data(field: Field) -> dict[str, Any]:
    data: dict[str, Any] = {}
    if field.confidence is not None:
        data["confidence"] = round(float(field.confidence), 3)
    if field.needs_review:
        data["needs_review"] = True
    if field.raw_probability is not None:
        data["raw_probability"] = _rounded(field.raw_probability)
    options = {json.dumps(each.value, ensure_ascii=False): each for each in field.alternatives}
    if options:
        data["alternatives"] = {text: round(float(each.probability), 3) for text, each in options.items()}
    if raw := {
        text: each.raw_probability for text, each in options.items() if each.raw_probability is not None
    }:
        data["raw_probabilities"] = {text: _rounded(probability) for text, probability in raw.items()}
    if field.span is not None:
        data["start"] = field.span[0]
    return data


def _rounded(probability: float) -> float:
    """To three digits, however small it is."""
    return float(f"{probability:.3g}")


def _outcome(recording: Recording, request: Request) -> Reply | StructgenError:
    match recording:
        case {"invalid": attempts}:
            return ValidationError(
                *(
                    Attempt(
                        from_lines(each["text"]), tuple(Problem(*problem) for problem in each["problems"])
                    )
                    for each in attempts
                )
            )
        case {"cut_off": details}:
            return TruncationError(**details)
        case {"over_budget": details}:
            return BudgetError(**details)
    data = recording["reply"]
    text = lay_out(request.grammar, data["value"]) if "value" in data else from_lines(data["text"])
    values: dict[str, Any] = {}
    with suppress(ValidationError):
        values = dict(leaves(parse_json(text))) if request.target else {}
    return Reply(
        text,
        Usage(**data.get("usage", {})),
        tuple(data.get("truncated", ())),
        {name: _field(field, values.get(name)) for name, field in data.get("fields", {}).items()},
        from_lines(data["reasoning"]) if "reasoning" in data else None,
    )


def _field(data: dict[str, Any], value: Any) -> Field:
    raw = data.get("raw_probabilities", {})
    alternatives = (
        Alternative(json.loads(text), share, raw.get(text))
        for text, share in data.get("alternatives", {}).items()
    )
    confidence = check_number("a confidence", data["confidence"], 0, 1) if "confidence" in data else None
    field = Field(confidence, tuple(alternatives), raw_probability=data.get("raw_probability"))
    field = replace(field, needs_review=data.get("needs_review") is True)
    if "start" in data:  # Validation finds the end, and searches again for a value that was edited.
        start = check_integer("a span's start", data["start"], 0)
        return replace(field, span=(start, start + len(value) if isinstance(value, str) else start))
    return field
