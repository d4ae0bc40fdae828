"""The clients that people use, against the real model."""

import json

import openai
import pytest
from pydantic import BaseModel, Field

from tests.serve.conftest import KEY

TEXT = "Ada Lovelace is 36 years old."
ASKED = [{"role": "user", "content": TEXT}]
HELLO = [{"role": "user", "content": "Count from one to five."}]


class Person(BaseModel):
    name: str = Field(max_length=20)
    age: int = Field(ge=0, le=120)


ADA = Person(name="Ada Lovelace", age=36)


@pytest.fixture(scope="module")
def client(url):
    with openai.OpenAI(base_url=url, api_key=KEY, max_retries=0) as opened:
        yield opened


def test_openai_parses_and_streams_the_same_object(client):
    [model] = client.models.list()
    whole = client.chat.completions.parse(model=model.id, messages=ASKED, response_format=Person)
    assert whole.choices[0].message.parsed == ADA
    assert 0 < whole.structgen["fields"]["/age"]["confidence"] <= 1
    with client.chat.completions.stream(
        model="any", messages=ASKED, response_format=Person, stream_options={"include_usage": True}
    ) as stream:
        pieces = [event.delta for event in stream if event.type == "content.delta" and event.delta]
        streamed = stream.get_final_completion()
    assert (streamed.choices[0].message.parsed, streamed.model) == (ADA, model.id)
    assert len(pieces) > 1
    assert streamed.usage.completion_tokens == whole.usage.completion_tokens


def test_openai_calls_a_tool_and_hands_its_result_back(client):
    tools = [openai.pydantic_function_tool(Person, name="save", description="Save a person.")]
    with client.chat.completions.stream(
        model="any", messages=ASKED, tools=tools, tool_choice="required"
    ) as stream:
        [choice] = stream.get_final_completion().choices
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, call.function.parsed_arguments.age) == ("tool_calls", 36)
    messages = [*ASKED, choice.message, {"role": "tool", "tool_call_id": call.id, "content": "Saved."}]
    reply = client.chat.completions.create(
        model="any", messages=messages, tools=tools, tool_choice="none", max_tokens=4
    )
    assert reply.choices[0].message.content


def test_the_arguments_of_a_forced_call_stream(client):
    tools, choice = (
        [openai.pydantic_function_tool(Person)],
        {"type": "function", "function": {"name": "Person"}},
    )
    chunks = list(
        client.chat.completions.create(
            model="any", messages=ASKED, tools=tools, tool_choice=choice, stream=True
        )
    )
    first, *others = (call.function for chunk in chunks for call in chunk.choices[0].delta.tool_calls or ())
    assert (first.name, {each.name for each in others}) == ("Person", {None})
    assert Person.model_validate_json("".join(each.arguments for each in others)) == ADA
    assert set(chunks[-1].structgen["fields"]) == {"/0/arguments/name", "/0/arguments/age"}


def test_plain_text_ends_at_its_budget_or_before_a_stop(client, model):
    model.context.cache.clear()  # A cached prompt rounds differently, and two of these tokens are close.
    [whole] = client.chat.completions.create(model="any", messages=HELLO, max_tokens=8).choices
    assert whole.finish_reason == "length"
    text = whole.message.content
    stop = text[len(text) // 2 : -1]
    model.context.cache.clear()
    chunks = client.chat.completions.create(model="any", messages=HELLO, max_tokens=8, stop=stop, stream=True)
    choices = [chunk.choices[0] for chunk in chunks]
    assert "".join(each.delta.content or "" for each in choices) == text.partition(stop)[0]
    assert choices[-1].finish_reason == "stop"


def test_an_object_that_was_closed_by_force_is_not_taken_for_whole(client):
    with pytest.raises(openai.LengthFinishReasonError):
        client.chat.completions.parse(model="any", messages=ASKED, response_format=Person, max_tokens=13)


def test_the_extensions_take_a_grammar_and_give_spans(client):
    reply = client.chat.completions.create(
        model="any", messages=HELLO, extra_body={"grammar": 'root ::= "x" [0-9]'}
    )
    assert reply.choices[0].message.content[0] == "x"
    form = {
        "type": "json_schema",
        "json_schema": {"name": "name", "schema": {"type": "string", "x-verbatim": True}},
    }
    reply = client.chat.completions.create(model="any", messages=ASKED, response_format=form)
    start, end = reply.structgen["fields"][""]["span"]
    assert TEXT[start:end] == json.loads(reply.choices[0].message.content)


def test_an_ambiguous_grammar_does_not_stall_the_batch(client):
    # llama.cpp's own engine would keep a stack for each of the 2 ** 40 ways to read the ones.
    rules = [f'r{depth} ::= "1" r{depth + 1} "b" | "1" r{depth + 1} "c"' for depth in range(40)]
    grammar = "\n".join(["root ::= r0", *rules, 'r40 ::= "x"'])
    reply = client.chat.completions.create(
        model="any", messages=HELLO, max_tokens=90, extra_body={"grammar": grammar}
    )
    assert reply.choices[0].message.content.startswith("1" * 40 + "x")


def test_instructor_gets_an_object_after_its_own_retry(client):
    import instructor
    from pydantic import model_validator

    seen = []

    class Doubted(Person):
        @model_validator(mode="after")
        def doubt_the_first(self):
            seen.append(self.name)
            assert len(seen) > 1, "check the age"
            return self

    patched = instructor.from_openai(client)
    person = patched.chat.completions.create(
        model="any", messages=list(ASKED), response_model=Doubted, max_retries=2
    )
    assert (person.age, len(seen)) == (36, 2)


def test_langchain_gets_an_object(url):
    from langchain_openai import ChatOpenAI

    chat = ChatOpenAI(base_url=url, api_key=KEY, model="any", max_completion_tokens=64)
    assert chat.with_structured_output(Person).invoke(TEXT) == ADA


def test_pydantic_ai_gets_an_object(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("any", provider=OpenAIProvider(base_url=url, api_key=KEY))
    assert Agent(model, output_type=Person).run_sync(TEXT).output.age == 36
