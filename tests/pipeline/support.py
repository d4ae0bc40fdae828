"""What the tests of pipelines and of the commands share."""

import json
import os

import pytest

from structgen.generation.backends.base import Backend, FinishedAttempt
from structgen.generation.driver.model import DrivenModel
from structgen.generation.result import Reply

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string", "x-verbatim": True}, "age": {"type": "integer"}},
    "required": ["name", "age"],
}


def require(found, what):
    """Skips a test whose tool is missing, except where every test has to run."""
    if not found:
        (pytest.fail if os.environ.get("STRUCTGEN_TEST_ALL") == "1" else pytest.skip)(f"{what} is missing")


def write_lines(path, items):
    path.write_text("".join(json.dumps(item) + "\n" for item in items), encoding="utf-8")
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def people(count):
    return [{"id": f"p{number}", "input": f"Ada is {number}"} for number in range(count)]


def answer(text):
    """What a perfect model makes of "Ada is 36". An age that is not a number gives an invalid value."""
    name, _, age = text.strip().partition(" is ")
    return {"name": name, "age": int(age) if age.isdigit() else age}


class ScriptedModel(DrivenModel):
    """Replies with what `answer` makes of the user's text."""

    def __init__(self, answer=answer, name="scripted"):
        self.answer = answer
        super().__init__(Replying(self.reply, name))

    def reply(self, request):
        return Reply(json.dumps(self.answer(request.messages[-1].content)))


class Replying(Backend):
    def __init__(self, reply, name):
        self.reply, self.name = reply, name

    def attempt(self, plan):
        return FinishedAttempt(self.reply(plan.request))
