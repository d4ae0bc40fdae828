"""/v1/systemone: typed questions about a state, answered with probabilities, as llama-server defines it.

Each question is an enum of its own, so no answer depends on another question.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from structgen.serve.failures import RequestError
from structgen.serve.protocol.answers import Answer, Replies
from structgen.serve.protocol.members import Constraint, Data, ParsedRequest

Text = str | Data | list[Any]
"""What is not a string is shown to the model as JSON."""


class Choice(BaseModel):
    type: Literal["choice"]
    instructions: Text
    criteria: dict[str, Text | None] = Field(min_length=1)

    def options(self) -> dict[Any, Text | None]:
        """The values that the model chooses among, with their descriptions."""
        return self.criteria

    def answer(self, shares: list[float]) -> Data:
        probabilities, even = dict(zip(self.criteria, shares, strict=True)), 1 / len(shares)
        confidence = max(0.0, (max(shares) - even) / (1 - even)) if len(shares) > 1 else 1.0
        choice = max(probabilities, key=probabilities.__getitem__)
        return {"choice": choice, "probabilities": probabilities, "confidence": confidence}


class Score(BaseModel):
    type: Literal["score"]
    instructions: Text
    criteria: list[Text] = Field(min_length=2, description="The levels, lowest first.")

    def options(self) -> dict[Any, Text | None]:
        """A model knows a level by its words better than by its number."""
        labels = list(map(_text, self.criteria))
        is_distinct = len(set(labels)) == len(labels)
        return dict.fromkeys(labels if is_distinct else (f"{at}: {label}" for at, label in enumerate(labels)))

    def answer(self, shares: list[float]) -> Data:
        """The confidence compares the mean distance from the likeliest level with that of even shares."""
        levels, mode = range(len(shares)), shares.index(max(shares))
        spread = sum(share * abs(level - mode) for level, share in enumerate(shares))
        even_spread = sum(abs(level - levels[-1] / 2) for level in levels) / len(levels)
        return {
            "score": sum(level * share for level, share in enumerate(shares)),
            "legend": dict(enumerate(self.criteria)),
            "probabilities": dict(enumerate(shares)),
            "confidence": max(0.0, 1 - spread / even_spread),
        }


class Noul(BaseModel):
    """A question of yes or no."""

    type: Literal["noul"]
    instructions: Text
    criteria: dict[Literal["true", "false"], Text | None] | None = None

    def options(self) -> dict[Any, Text | None]:
        criteria = self.criteria or {}
        return {"yes": criteria.get("true"), "no": criteria.get("false")}

    def answer(self, shares: list[float]) -> Data:
        return {"noul": shares[0]}


class SystemOneRequest(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    model: str | None = Field(None, description="Any name means the one model that is served.")
    state: Text | None = Field(description="What the questions are about. It may be chat messages.")
    questions: dict[str, Annotated[Choice | Score | Noul, Field(discriminator="type")]] = Field(
        min_length=1, max_length=128
    )
    files: list[str] | None = Field(None, description="Images, as data: URLs.")
    images: list[str] | None = Field(None, description="The same as `files`.")
    stream: Literal[False] | None = None

    def parse(self) -> list[ParsedRequest]:
        urls = [*(self.files or ()), *(self.images or ())]
        images: list[Data] = [{"type": "image_url", "image_url": url} for url in urls]
        state = _without_images(self.state, images)
        messages = [{"role": "user", "content": [*images, {"type": "text", "text": _text(state or "")}]}]
        options = {"probabilities": True, "text_first": True}
        return [
            ParsedRequest(messages=messages, constraint=_constraint(name, question), options=options)
            for name, question in self.questions.items()
        ]


class Decisions(Replies):
    def __init__(self, body: SystemOneRequest, model: str) -> None:
        self._questions, self._model = body.questions, model

    def whole(self, answers: Sequence[Answer]) -> Data:
        found = {
            name: {"type": question.type, **question.answer(_shares(answer, list(question.options())))}
            for (name, question), answer in zip(self._questions.items(), answers, strict=True)
        }
        usage = {"input_tokens": sum(each.reply.usage.prompt_tokens for each in answers), "output_tokens": 0}
        return {"model": self._model, "answers": found, "usage": usage}


def _constraint(name: str, question: Choice | Score | Noul) -> Constraint:
    options = [
        {"const": value} | ({} if meaning is None else {"description": _text(meaning)})
        for value, meaning in question.options().items()
    ]
    answer = {"description": _text(question.instructions), "oneOf": options}
    schema = {"type": "object", "properties": {"answer": answer}, "required": ["answer"]}
    return Constraint("schema", schema, f"questions.{name}")


def _shares(answer: Answer, options: list[Any]) -> list[float]:
    probabilities = answer.reply.fields["/answer"].probabilities
    if not probabilities:
        raise RequestError(501, "not_supported", "this model gives no probabilities; serve a local one")
    total = sum(probabilities.values())
    return [probabilities[option] / total for option in options]


def _without_images(state: Any, images: list[Data]) -> Any:
    """The images of chat messages go to `images`."""
    match state:
        case {"messages": list(messages)}:
            return state | {"messages": _without_images(messages, images)}
        case list():
            return [_without_images(message, images) for message in state]
        case {"role": _, "content": list(parts)}:
            own = [part for part in parts if isinstance(part, dict) and part.get("type") == "image_url"]
            images += own
            return state | {"content": [part for part in parts if part not in own]}
    return state


def _text(given: Text) -> str:
    return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
