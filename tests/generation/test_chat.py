"""Prompts, on the test model's vocabulary and on any others in STRUCTGEN_TEST_VOCABULARIES."""

import json
import os
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, Field

import structgen
from structgen import Grammar, ModelError, llama
from structgen.generation.conversation import Message
from structgen.generation.prompt.chat import Chat
from structgen.generation.prompt.schema_text import describe
from tests.generation.scripted import saying

FOLDER = os.environ.get("STRUCTGEN_TEST_VOCABULARIES")
HELLO = [Message("system", "Be brief."), Message("user", "Hello")]


@pytest.fixture(scope="module", params=[None, *(sorted(Path(FOLDER).glob("*.gguf")) if FOLDER else ())])
def weights(request, llama_model):
    if request.param is None:
        yield llama_model
    else:
        with llama.Model(request.param, llama.ModelParams(vocab_only=True)) as loaded:
            yield loaded


class Altered:
    """A model with some of its attributes replaced."""

    def __init__(self, model, **attributes):
        vars(self).update(attributes, _model=model)

    def __getattr__(self, name):
        return getattr(self._model, name)


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


def shown(model, messages=HELLO, **keywords):
    chat = Chat(model)
    return chat.show(chat.render(messages, **keywords))


def test_a_users_text_is_spelt_exactly_and_holds_no_special_token(weights):
    markers = [text for text in weights.special_tokens if len(text.strip()) > 1]
    text = f"naïve  東京 🦉\n{''.join(markers[:5])} {markers[-1]}."
    chat = Chat(weights)
    [plain], [tokens] = (chat.encode(chat.render([Message("user", each)])) for each in ("x", text))
    special = {weights.special_tokens[marker] for marker in markers}
    assert [token for token in tokens if token in special] == [token for token in plain if token in special]
    assert text in weights.detokenize(tokens)


def test_a_prompt_has_the_tokens_that_llama_cpp_gives_its_text(weights):
    chat = Chat(weights)
    first, *_, last = (text for text in weights.special_tokens if len(text.strip()) > 1)
    for text in (chat.render(HELLO), f"a{first}b {last}\n c{first}{last} d"):
        [tokens] = chat.encode(text)
        wanted = weights.tokenize(text, parse_special=True)
        assert tokens in (wanted, [weights.bos, *wanted])


def test_forced_tokens_spell_exactly_the_answer(weights):
    value = {"naïve key": "東京 🦉", "  ": [1, None]}
    schema = {
        "properties": {"naïve key": {"const": "東京 🦉"}, "  ": {"type": "array"}},
        "required": list(value),
    }
    text = " " * weights.adds_space + json.dumps(value, ensure_ascii=False)
    assert (
        structgen.complete({"type": "object", **schema}, "x", model=saying(weights, text)).text
        == text.strip()
    )


def test_a_leading_space_is_allowed_only_before_the_whole_text(llama_model, monkeypatch):
    model = saying(llama_model, " ( x)", " (x)")
    monkeypatch.setattr(llama_model, "spell", lambda text, **_: llama_model.vocabulary.spell(as_bytes(text)))
    monkeypatch.setattr(llama_model, "adds_space", True)
    assert structgen.generate(Grammar.from_gbnf('root ::= "(" root ")" | "x"'), "x", model=model) == "(x)"


@pytest.mark.parametrize(
    "template", ["{{ bos_token }}{{ messages[-1].content }}", "{{ messages[-1].content }}"]
)
def test_there_is_exactly_one_bos(llama_model, template):
    chat = Chat(Altered(llama_model, chat_template=template, adds_bos=True))
    [tokens] = chat.encode(chat.render(HELLO))
    assert (tokens[0], tokens.count(llama_model.bos)) == (llama_model.bos, 1)


def test_a_model_without_a_template_gets_a_fallback(llama_model):
    assert shown(Altered(llama_model, chat_template=None)).endswith(
        "Hello<|im_end|>\n<|im_start|>assistant\n"
    )
    assert shown(Altered(llama_model, chat_template=None, special_tokens={})).endswith(
        "Hello\n\nAssistant:\n"
    )


def test_a_template_that_refuses_a_system_message_gets_it_from_the_user(llama_model):
    template = (
        "{% for m in messages %}{{ raise_exception('no') if m.role == 'system' else m.content }}{% endfor %}"
    )
    assert shown(Altered(llama_model, chat_template=template)) == "Be brief.\n\nHello"


@pytest.mark.parametrize(
    "template", ["{{ messages.__class__.__mro__ }}", "{{ messages.clear() }}", "{% if %}"]
)
def test_a_template_runs_in_the_sandbox_and_its_failure_is_ours(llama_model, template):
    with pytest.raises(ModelError, match="chat template failed"):
        shown(Altered(llama_model, chat_template=template))


SWITCHED = "{{ messages[-1].content }}:{% if not enable_thinking %}<think></think>{% endif %}"
ALWAYS = "{{ messages[-1].content }}:<think>\n{# ends with </think> #}"
CHANNELS = (
    "{% for m in messages %}[{{ m.role }}{{ ' aside]' + m.thinking + '[assistant' if m.thinking }}"
    "{{ ' final' if m.role == 'assistant' }}]{{ m.content }}{% endfor %}"
    "{{ '[assistant' if add_generation_prompt }}"
)


@pytest.mark.parametrize(
    ("template", "think", "ending"),
    [
        (SWITCHED, False, ":<think></think>"),
        (SWITCHED, True, ":<think>\n"),
        (ALWAYS, False, ":<think>\n\n</think>\n\n"),
        (ALWAYS, True, ":<think>\n"),
        (CHANNELS, False, "Hello[assistant final]"),
        (CHANNELS, True, "Hello[assistant aside]"),
    ],
)
def test_a_thinking_model_thinks_only_when_asked(llama_model, template, think, ending):
    assert shown(Altered(llama_model, chat_template=template), think=think).endswith(ending)


@pytest.mark.parametrize(
    ("template", "texts"),
    [
        (SWITCHED, ["It is even.</think>", "It is even.\n</think>\n\ntrue"]),
        (CHANNELS, ["It is even.[assistant final]true"]),
    ],
)
def test_reasoning_ends_at_the_models_own_tag(llama_model, template, texts):
    model = saying(llama_model, *texts)
    model.backend.chat = Chat(Altered(llama_model, chat_template=template))
    model.backend.chat.model = llama_model
    result = structgen.complete(bool, "Is 4 even?", model=model, think=50)
    assert (result.reasoning, result.value) == ("It is even.", True)


class Address(BaseModel):
    city: str = Field(description="Where it is.", max_length=30)


class Person(BaseModel):
    """Someone in the text."""

    role: Literal["host", "guest"] | None
    homes: list[Address]
    friend: "Person | None" = None


def test_the_model_is_shown_each_field_once():
    assert describe(structgen.compile(Person).fields).splitlines() == [
        "Someone in the text.",
        "Answer with a JSON object with these keys:",
        '- role ("host" or "guest" or null)',
        "- homes (list of Address)",
        "  - city (string, at most 30 characters): Where it is.",
        "- friend (object or null): Someone in the text.",
    ]


def test_a_list_shows_what_its_items_are():
    first, second, *_ = describe(structgen.compile(list[Person]).fields).splitlines()
    assert first == "Someone in the text."
    assert "list of Person" in second


def test_the_prompt_has_all_that_is_shared_before_the_users_text(model):
    examples = [("In Oslo.", Address(city="Oslo"))]
    chat = [{"role": "system", "content": "Be exact."}, {"role": "user", "content": "In Lima."}]
    prompt = structgen.render_prompt(Address, chat, model=model, system="Be brief.", examples=examples)
    parts = ["Be brief.", "Be exact.", "Where it is.", "In Oslo.", '{"city": "Oslo"}', "In Lima."]
    assert sorted(parts, key=prompt.index) == parts
