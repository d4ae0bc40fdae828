"""Chat messages in OpenAI's form, read into frozen values and written out again."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from structgen.errors import OptionError
from structgen.llama.images import Image, read_image
from structgen.schema.tools import ToolCall

Chat: TypeAlias = Sequence[Mapping[str, Any]]

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}
# Messages may come from strangers: Pillow has rarer decoders that run programs, and pixels compress well.
_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
_MOST_PIXELS = 50_000_000


@dataclass(frozen=True, slots=True)
class PastCall:
    """A call that the assistant made earlier in the conversation."""

    number: int
    """Its place among the conversation's calls. It stands in for the client's id, which is arbitrary."""
    name: str
    arguments: str
    """A JSON object."""

    @property
    def id(self) -> str:
        return f"call{self.number:05}"  # Mistral's templates demand nine letters and digits.

    @property
    def data(self) -> dict[str, Any]:
        """As an item of the JSON list that `Tools` stands for."""
        return {"name": self.name, "arguments": json.loads(self.arguments)}


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    content: str
    calls: tuple[PastCall, ...] = field(default=(), repr=False)
    answers: PastCall | None = field(default=None, repr=False)
    """For a tool's result: the call that it belongs to, where that is known."""
    images: int = field(default=0, repr=False)
    """How many of the request's images came with this message."""

    @property
    def text(self) -> str:
        """The content, followed by the calls as the JSON list that `Tools` asks a model for."""
        calls = [call.data for call in self.calls]
        listed = json.dumps(calls, ensure_ascii=False) if calls else ""
        return "\n\n".join(filter(None, [self.content, listed]))

    def to_openai(self, *, parses_arguments: bool = False) -> dict[str, Any]:
        message: dict[str, Any] = {"role": self.role, "content": self.content}
        for call in self.calls:
            arguments = json.loads(call.arguments) if parses_arguments else call.arguments
            message.setdefault("tool_calls", []).append(
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
            )
        if self.answers is not None:
            message |= {"tool_call_id": self.answers.id, "name": self.answers.name}
        return message


def default_source(messages: Sequence[Message]) -> str:
    """The source of a request that names no other: the user's messages, and then the results of tools."""
    return "\n\n".join(each.content for role in ("user", "tool") for each in messages if each.role == role)


def latest_request(messages: Sequence[Message]) -> str:
    """The user's last message, unless the assistant has acted on it already."""
    last = next((each for each in reversed(messages) if each.role != "system"), None)
    return last.content if last and last.role == "user" else ""


def answered_calls(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """The calls that have their result, and since which neither the user nor a new call has come."""
    seen: set[str] = set()
    answered: list[dict[str, Any]] = []
    for message in messages:
        calls = {json.dumps(call.data, sort_keys=True): call.data for call in message.calls}
        if message.role == "user" or calls.keys() - seen:
            seen, answered = (set() if message.role == "user" else seen | calls.keys()), []
        answered += calls.values()
    return answered


def place_images(messages: Sequence[Message], count: int) -> tuple[Message, ...]:
    """Of `count` images, those that came with no message go to the user's last one."""
    placed = list(messages)
    if loose := count - sum(message.images for message in messages):
        last = max((index for index, message in enumerate(messages) if message.role == "user"), default=-1)
        placed[last] = replace(placed[last], images=placed[last].images + loose)
    return tuple(placed)


def read_messages(prompt: str | Chat) -> tuple[tuple[Message, ...], tuple[Image, ...]]:
    """The messages, and the images that they hold."""
    if isinstance(prompt, str):
        return (Message("user", prompt),), ()
    if not isinstance(prompt, list | tuple) or not prompt:
        raise OptionError(
            f"the prompt must be a string, a list of chat messages or a Prompt, not {prompt!r:.80}"
        )
    reader = _MessageReader()
    for message in prompt:
        reader.add(message.model_dump() if hasattr(message, "model_dump") else message)
    return tuple(reader.messages), tuple(reader.images)


class _MessageReader:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.images: list[Image] = []
        self._count = 0
        self._unanswered: list[tuple[object, PastCall]] = []
        """The calls of the assistant's last turn, each with the id that the client gave it."""

    def add(self, given: object) -> None:
        if not isinstance(given, Mapping) or not isinstance(name := given.get("role"), str):
            hint = "; for several prompts use generate_many" if isinstance(given, str) else ""
            raise self._error(f"must have a 'role' and a text as 'content', but is {given!r:.80}{hint}")
        if (role := _ROLES.get(name)) is None:
            raise self._error(f"has the role {name!r:.40}; use one of {', '.join(_ROLES)}")
        earlier_images = len(self.images)
        message = Message(role, self._content(role, given), images=len(self.images) - earlier_images)
        if given.get("function_call"):
            raise self._error("has a 'function_call'; give it in 'tool_calls'")
        if given.get("prefix") or given.get("partial"):
            raise self._error("is to be continued, which is not supported; start a grammar with its text")
        if given.get("tool_calls"):
            if role != "assistant" or not isinstance(given["tool_calls"], list | tuple):
                raise self._error("has 'tool_calls', which must be a list in a message of the assistant's")
            self._unanswered = [self._call(call) for call in given["tool_calls"]]
            message = replace(message, calls=tuple(call for _, call in self._unanswered))
        if role == "tool":
            self._add_result(replace(message, answers=self._answered(given.get("tool_call_id"))))
        else:
            self.messages.append(message)

    def _content(self, role: str, given: Mapping[str, Any]) -> str:
        match given.get("content"):
            case str(text):
                return text
            case [*parts]:
                return "\n".join(each for part in parts if (each := self._part(role, part)) is not None)
            case None if role in ("assistant", "tool"):
                return str(given.get("refusal") or "")
        raise self._error(f"must have a text as 'content', but has {given.get('content')!r:.80}")

    def _part(self, role: str, part: object) -> str | None:
        match part:
            case {"text": str(text)} | {"refusal": str(text)}:
                return text
            case {"image_url": {"url": str(url)} | str(url)} if role in ("user", "tool"):
                self.images.append(self._image(url))
                return None
        raise self._error(
            "has a part that is neither text nor the image_url of a user or a tool; leave it out"
        )

    def _image(self, url: str) -> Image:
        head, _, data = url.partition(",")
        if not (head.startswith("data:") and head.endswith(";base64")):
            raise self._error(
                "names an image by its address, which is never fetched; "
                "give a data: URL in base64, or pass images as images=[...]"
            )
        import PIL.Image

        try:
            opened = PIL.Image.open(io.BytesIO(base64.b64decode(data)), formats=_IMAGE_FORMATS)
        except (OSError, ValueError, PIL.Image.DecompressionBombError):
            raise self._error(f"has an image that cannot be read; use {', '.join(_IMAGE_FORMATS)}") from None
        earlier = sum(each.width * each.height for each in self.images)
        if earlier + opened.width * opened.height > _MOST_PIXELS:
            raise self._error(f"takes the images over {_MOST_PIXELS:,} pixels; scale them down")
        return read_image(opened)

    def _call(self, given: object) -> tuple[object, PastCall]:
        self._count += 1
        match given:
            case ToolCall(name=name, arguments=arguments):
                return None, PastCall(self._count, name, self._arguments(name, arguments))
            case {"function": {"name": str(name), **function}, **call}:
                written = self._arguments(name, function.get("arguments") or {})
                return call.get("id"), PastCall(self._count, name, written)
        raise self._error(f"has the call {given!r:.80}; write {{'function': {{'name': …, 'arguments': …}}}}")

    def _arguments(self, name: str, arguments: Any) -> str:
        from pydantic_core import to_jsonable_python

        try:
            data = json.loads(arguments) if isinstance(arguments, str) else to_jsonable_python(arguments)
        except (ValueError, RecursionError):
            data = None
        if isinstance(arguments, str) and not isinstance(data, dict):
            data = {"invalid_arguments": arguments}  # Agents send a broken call back, with its error.
        if not isinstance(data, dict):
            raise self._error(f"calls {name!r:.40} with {arguments!r:.80}, which must be a JSON object")
        return json.dumps(data, ensure_ascii=False)

    def _answered(self, given_id: object) -> PastCall | None:
        """The call with this id, or else the first that has no result yet."""
        if not self._unanswered:
            return None
        index = next((index for index, (each, _) in enumerate(self._unanswered) if each == given_id), 0)
        return self._unanswered.pop(index)[1]

    def _add_result(self, result: Message) -> None:
        """Most templates show no ids, so results have to stand in the order of their calls."""
        index = len(self.messages)
        while result.answers and (before := self.messages[index - 1].answers):
            if before.number < result.answers.number:
                break
            index -= 1
        first, own = sum(each.images for each in self.messages[:index]), len(self.images) - result.images
        self.images[first:] = [*self.images[own:], *self.images[first:own]]
        self.messages.insert(index, result)

    def _error(self, problem: str) -> OptionError:
        return OptionError(f"message {len(self.messages)} {problem}")
