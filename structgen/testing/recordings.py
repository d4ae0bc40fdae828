"""The recordings on disk: one JSON file for each call, so that neither branches nor processes collide."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple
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
from structgen.files import decode_text, replace_file
from structgen.generation.driver.repairs import rejection
from structgen.generation.driver.validation import check_reply
from structgen.generation.request import Request
from structgen.generation.result import Field, Repair, Reply, Result, Usage
from structgen.schema.target import parse_json
from structgen.testing.keys import Key, from_lines, to_lines
from structgen.testing.texts import lay_out

FORMAT = "structgen-recording"
VERSION = 2

Recording: TypeAlias = dict[str, Any]

_STEADY_USAGE = ("prompt_tokens", "completion_tokens", "forced_tokens", "reasoning_tokens", "retries")
"""Times and cache hits are left out: they would change in every diff."""
_REMEDY = "mend it, or delete it and record again"


class RecordingError(ModelError):
    """A call has no recording, or one that cannot be used."""


def record(key: Key, model_files: dict[str, str], request: Request, result: Result[Any]) -> Recording | None:
    """None for a failure that is no property of the call, such as a server that is down."""
    outcome: dict[str, Any]
    match error := result.error:
        case None:
            outcome = {"reply": _reply_data(request, result)}
        case ValidationError():
            attempts = [
                {
                    "text": attempt.text,
                    "problems": [astuple(each) for each in attempt.problems],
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
    files = {"model_files": model_files} if model_files else {}
    return {"format": FORMAT, "version": VERSION, **outcome, **files, "call": key}


def replay(path: Path, request: Request) -> Result[Any]:
    """What the file says, validated with today's target. A damaged file raises a `RecordingError`."""
    with _reading(path):
        outcome = _outcome(read(path), request)
    if isinstance(outcome, StructgenError) and not isinstance(outcome, ValidationError):
        return Result.failure(outcome)
    try:
        return check_reply(request, outcome if isinstance(outcome, Reply) else Reply(outcome.text))
    except ValidationError as error:
        earlier = outcome.attempts[:-1] if isinstance(outcome, ValidationError) else ()
        failure = ValidationError(*earlier, *error.attempts)
        failure.__cause__ = error.__cause__
        failure.add_note(f"The answer was replayed from {path}.")
        return rejection(request, failure)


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
        case {"format": str(name), "version": version} if name == FORMAT and version not in range(
            1, VERSION + 1
        ):
            raise RecordingError(
                f"the recording is in version {version!r} of the format, and this structgen reads up to "
                f"version {VERSION}; upgrade structgen, or run with --structgen-record=all",
                path=str(path),
            )
        case {"format": str(name), "version": _, "call": dict()} if name == FORMAT:
            with _reading(path):
                return _upgraded(dict(recording))
    raise RecordingError(f"this is not a recording; {_REMEDY}", path=str(path))


def read_all(folder: Path) -> Iterator[tuple[Path, Recording]]:
    """Files that are anything else are passed over."""
    for path in sorted(folder.glob("*.json")):
        with suppress(RecordingError):
            yield path, read(path)


def write(path: Path, recording: Recording) -> None:
    """Whole or not at all, since another process may be reading or writing the same file."""
    text = json.dumps(recording, indent=2, ensure_ascii=False) + "\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, text.encode(errors="backslashreplace"))  # Which is JSON's escape for a surrogate.
    except OSError as error:
        raise RecordingError(
            f"cannot write the recording ({error.strerror}); set structgen_recordings to a writable folder",
            path=str(path),
        ) from None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise RecordingError(f"the recording is damaged ({error!r}); {_REMEDY}", path=str(path)) from None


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
        "fields": {pointer: data for pointer, field in reply.fields.items() if (data := field.to_data())},
        "repairs": [repair._asdict() for repair in reply.repairs],
        "usage": {name: count for name in _STEADY_USAGE if (count := getattr(reply.usage, name))},
    }
    answer = {"value": value} if is_plain else {"text": to_lines(reply.text)}
    return answer | {name: extra for name, extra in extras.items() if extra}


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
    return Reply(
        text,
        Usage(**data.get("usage", {})),
        tuple(data.get("truncated", ())),
        {pointer: Field.from_data(field) for pointer, field in data.get("fields", {}).items()},
        from_lines(data["reasoning"]) if "reasoning" in data else None,
        repairs=tuple(Repair(**repair) for repair in data.get("repairs", ())),
    )


def _upgraded(recording: Recording) -> Recording:
    """A recording of any version in today's form."""
    if recording["version"] == 1:
        for field in recording.get("reply", {}).get("fields", {}).values():
            raw = field.pop("raw_probabilities", {})
            field["alternatives"] = [
                {"value": json.loads(text), "probability": share, "raw_probability": raw.get(text)}
                for text, share in field.get("alternatives", {}).items()
            ]
            if "start" in field:  # Validation finds the end.
                field["span"] = [field.pop("start")] * 2
    return recording
