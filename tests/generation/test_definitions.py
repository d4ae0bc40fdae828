"""Tools reach the model through chat templates that read only a part of JSON Schema."""

import enum
import json
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

import structgen
from structgen.generation.conversation import Message
from structgen.generation.prompt.chat import Chat
from structgen.generation.prompt.template import Template

TURNS = (
    "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% for c in m.tool_calls %}"
    "<call>{{ c.function.name }} {{ c.function.arguments | tojson }}{% endfor %}</s>{% endfor %}"
    "{{ '[assistant]' if add_generation_prompt }}"
)


class Unit(enum.Enum):
    CELSIUS = "celsius"
    KELVIN = "kelvin"


class Place(BaseModel):
    city: str
    near: list["Place"] = []


def forecast(unit: Unit | None, place: Place):
    """Get the weather."""


STRICT = {"name": "track", "parameters": {"properties": {"parcel": {"type": ["string", "null"]}}}}
TARGET = structgen.compile(structgen.Tools([forecast, STRICT])).target
TOOLS = [tool.definition() for tool in TARGET.tools.values()]


def listing(parameter):
    each = f"{{% for name, p in t.function.parameters.properties.items() %}}{parameter};{{% endfor %}}"
    return f"{{% for t in tools %}}{{{{ t.function.name }}}}({each}){{% endfor %}}{TURNS}"


@pytest.mark.parametrize(
    "parameter",
    [
        "{{ name }} {{ p | tojson }}",
        "{{ name }} {{ p.enum }} {{ p.properties }} {{ p.description }}",
        "{{ name + ': ' + p.type + p.description }}",
    ],
    ids=["whole", "no unions", "one type and a description"],
)
def test_every_key_and_option_is_shown(parameter):
    template = Template(listing(parameter))
    prompt = template.prompt([Message("user", "?")], tools=template.fit_tools(TOOLS))
    assert all(word in prompt for word in ("kelvin", "city", "near", "parcel"))
    assert "$ref" not in prompt


def test_what_generators_add_to_every_schema_is_not_shown():
    def rename(new_name: str, title: Annotated[str, Field(title="Form of address")]):
        """Rename."""

    [tool] = structgen.compile(structgen.Tools([rename])).target.tools.values()
    [shown] = Template(listing("{{ name }} {{ p | tojson }}")).fit_tools([tool.definition()])
    assert shown["function"]["parameters"] == {
        "type": "object",
        "properties": {
            "new_name": {"type": "string"},
            "title": {"type": "string", "title": "Form of address"},
        },
        "required": ["new_name", "title"],
    }
    assert tool.definition()["function"]["parameters"]["properties"]["new_name"]["title"] == "New Name"


def test_a_template_that_cannot_show_them_gives_way():
    assert Template(listing("{{ name }}")).fit_tools(TOOLS) is None


def test_references_that_multiply_are_not_all_written_out():
    levels = {
        f"l{depth}": {"properties": {key: {"$ref": f"#/$defs/l{depth + 1}"} for key in "ab"}}
        for depth in range(40)
    }
    tool = {"function": {"name": "deep", "parameters": {"$ref": "#/$defs/l0", "$defs": levels}}}
    assert len(json.dumps(Template(listing("{{ name }} {{ p }}")).fit_tools([tool]))) < 20_000


def test_of_two_templates_the_one_for_tools_shows_them(llama_model, monkeypatch):
    source = "FOR TOOLS " + listing("{{ name }} {{ p | tojson }}")
    monkeypatch.setattr(llama_model, "metadata", {"tokenizer.chat_template.tool_use": source})
    chat, asked = Chat(llama_model), [Message("user", "?")]
    assert chat.render(asked, form=chat.own_form(TARGET)).startswith("FOR TOOLS forecast(")
    assert chat.render(asked).startswith("<|im_start|>")
