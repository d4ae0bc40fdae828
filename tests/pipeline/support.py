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


def summarise(source):
    """Each record's id, with its text or else its error."""
    return [(r.id, r.text if r.error is None else f"{r.error.line}: {r.error.message}") for r in source]


def write_workbook(path, **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def write_pdf(path, *pages):
    """A page is its text, or None for a scan."""
    from fpdf import FPDF
    from PIL import Image

    document = FPDF()
    document.set_font("Helvetica")
    for text in pages:
        document.add_page()
        document.image(Image.new("L", (8, 8))) if text is None else document.multi_cell(0, text=text)
    document.output(path)
    return path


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
