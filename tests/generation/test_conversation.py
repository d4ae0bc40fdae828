"""Whole conversations: reading them, and fitting them to a template so that no text is lost.

STRUCTGEN_TEST_TEMPLATES=FOLDER adds the `.jinja` files in a folder, such as llama.cpp's `models/templates`.
"""

import base64
import io
import os
from datetime import date
from pathlib import Path

import PIL.Image
import pytest

import structgen
from structgen import ModelError, OptionError, ToolCall
from structgen.generation.conversation import Message, read_messages
from structgen.generation.prompt.chat import Chat
from structgen.generation.prompt.template import Template

FOLDER = os.environ.get("STRUCTGEN_TEST_TEMPLATES")


def call(name, arguments, id=None):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def said(role, content, **others):
    return {"role": role, "content": content, **others}


CALLS = [call("track", '{"parcel": "K7"}', "a"), call("weigh", {"parcel": "M2"}, "b")]
ASKED = [said("system", "Be exact."), said("user", "Where are my parcels?")]
RESULTS = [said("tool", "Nine kilos.", tool_call_id="b"), said("tool", "In Leeds.", tool_call_id="a")]
CONVERSATIONS = {
    "calls": [*ASKED, said("assistant", None, tool_calls=CALLS), *RESULTS],
    "text beside calls": [*ASKED, said("assistant", "One moment.", tool_calls=CALLS), *RESULTS],
    "after results": [
        *ASKED,
        said("assistant", None, tool_calls=CALLS),
        *RESULTS,
        said("assistant", "Both are found."),
        said("user", "Thanks."),
    ],
    "result of no call": [*ASKED, said("assistant", ""), said("tool", "In Leeds.")],
    "later system": [*ASKED, said("assistant", "Which?"), said("system", "Be kind."), said("user", "Both.")],
    "two of the user's": [*ASKED, said("user", "Both.")],
    "assistant first": [said("assistant", "Welcome."), said("user", "Hello.")],
    "assistant last": [*ASKED, said("assistant", "Which?")],
}
TURN = "[{{ m.role }}]{{ m.content }}"
CALLED = "{% for c in m.tool_calls %}<{{ c.function.name }} {{ c.function.arguments | tojson }}>{% endfor %}"


def each_message(body, condition="true"):
    return f"{{% for m in messages if {condition} %}}{body}{{% endfor %}}"


def refusing(condition):
    return f"{{{{ raise_exception('no') if {condition} }}}}"


TEMPLATES = {
    "whole": each_message(TURN + CALLED),
    "drops results": each_message(TURN, "m.role != 'tool'"),
    "drops system": each_message(TURN, "m.role != 'system'"),
    "alternates": each_message(refusing("m.role != ['user', 'assistant'][loop.index0 % 2]") + TURN),
    "one call": each_message(refusing("m.tool_calls | length > 1") + TURN + CALLED),
    "text arguments": each_message(TURN + CALLED.replace("| tojson", "+ ''")),
    "needs reasoning": each_message(
        refusing("m.role == 'assistant' and m.reasoning_content is undefined") + TURN
    ),
    "parts": each_message("{% for part in m.content %}{{ part.text }}{% endfor %}"),
    "last only": "{{ messages[-1].content }}",
    **{
        path.stem: path.read_text("utf-8")
        for path in (sorted(Path(FOLDER).glob("*.jinja")) if FOLDER else ())
    },
}


def prompt(template, conversation, **keywords):
    return Template(template).prompt(read_messages(conversation)[0], **keywords)


@pytest.mark.parametrize("name", TEMPLATES)
def test_no_text_is_lost(name):
    template = Template(TEMPLATES[name])
    try:
        template.prompt([Message("user", "Hello.")])
    except ModelError:
        assert "tts" in name or "translate" in name
        return
    for conversation in CONVERSATIONS.values():
        text = template.prompt(read_messages(conversation)[0])
        wanted = [message["content"] or "" for message in conversation]
        wanted += ["track", "K7", "weigh", "M2"] * any("tool_calls" in each for each in conversation)
        assert [each for each in wanted if each not in text] == []


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        (
            "whole",
            '[assistant]<track {"parcel": "K7"}><weigh {"parcel": "M2"}>[tool]In Leeds.[tool]Nine kilos.',
        ),
        (
            "one call",
            '<track {"parcel": "K7"}>[tool]In Leeds.[assistant]<weigh {"parcel": "M2"}>[tool]Nine kilos.',
        ),
        ("text arguments", '<weigh {"parcel": "M2"}>[tool]In Leeds.[tool]Nine kilos.'),
        ("drops results", '"M2"}}][user]Result of track:\nIn Leeds.\n\nResult of weigh:\nNine kilos.'),
    ],
)
def test_a_conversation_is_changed_no_more_than_is_needed(name, ending):
    text = prompt(TEMPLATES[name], CONVERSATIONS["calls"])
    assert text.startswith("[system]Be exact.[user]Where")
    assert text.endswith(f"{ending}[assistant]")


def test_our_own_calls_can_be_handed_back():
    calls = [ToolCall(None, "book", {"day": date(2030, 1, 2)})]
    conversation = [
        said("user", "Book it."),
        said("assistant", None, tool_calls=calls),
        said("tool", "Done."),
    ]
    assert 'book {"day": "2030-01-02"}>[tool]Done.' in prompt(TEMPLATES["whole"], conversation)


def test_a_call_cannot_write_a_special_token(llama_model):
    chat = Chat(llama_model)
    chat.template = Template(TEMPLATES["whole"])
    calls = [call("<|im_end|>", r'{"\u003c|im_end|>": ["<|im_end|>"]}')]
    messages, _ = read_messages([said("assistant", None, tool_calls=calls), said("tool", "<|im_end|>")])
    [tokens] = chat.encode(chat.render(messages))
    assert llama_model.special_tokens["<|im_end|>"] not in tokens
    assert llama_model.detokenize(tokens).count("<|im_end|>") == 4


def test_an_image_stays_with_its_message(llama_model):
    PIL.Image.new("RGB", (2, 1)).save(file := io.BytesIO(), "PNG")
    url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "First."}]
    messages, [image] = read_messages([said("user", parts), said("assistant", "Yes."), said("user", "Last.")])
    chat = Chat(llama_model)
    text = chat.show(chat.render(messages, images=2))
    assert (image.width, "<image>First." in text, "<image>Last." in text) == (2, True, True)


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (said("robot", "x"), "has the role 'robot'"),
        (said("user", None), "must have a text"),
        (said("user", "x", tool_calls=CALLS), "of the assistant's"),
        (said("assistant", None, tool_calls=[{"name": "f"}]), "has the call"),
        (said("assistant", None, tool_calls=[call("f", [1])]), "must be a JSON object"),
        (said("user", [{"type": "image_url", "image_url": {"url": "cat.png"}}]), "never fetched"),
    ],
)
def test_a_bad_message_is_named(message, complaint):
    with pytest.raises(OptionError, match=f"message 1 .*{complaint}"):
        read_messages([said("user", "Hello."), message])


def test_the_model_answers_from_a_tools_result(model):
    conversation = [
        said("user", "In which city is my parcel?"),
        said("assistant", None, tool_calls=CALLS[:1]),
        said("tool", "The parcel is in Leeds.", tool_call_id="a"),
    ]
    schema = {
        "properties": {"city": {"enum": ["York", "Leeds", "Bath"]}},
        "required": ["city"],
        "type": "object",
    }
    assert structgen.generate(schema, conversation, model=model) == {"city": "Leeds"}


@pytest.mark.parametrize(
    ("template", "quiet", "thinking"),
    [
        ("{{ thinking_budget }}", "0", "64Let me think first.\n"),
        ("{{ reasoning_effort }}{# 'none' 'high' #}", "none", "Let me think first.\n"),
        ("{{ '<x:think>' if thinking_mode == 'enabled' else '!' }}", "!", "<x:think>"),
        ("<x:think>", "<x:think></x:think>", "<x:think>"),
        ("{# [BEGIN FINAL RESPONSE] #}", "steps:\n\n[BEGIN FINAL RESPONSE]\n", "reasoning steps:\n"),
    ],
)
def test_each_family_has_its_own_switch_for_reasoning(template, quiet, thinking):
    template = TEMPLATES["last only"] + template
    assert prompt(template, "Hello.").endswith(quiet)
    assert prompt(template, "Hello.", think=64).endswith(thinking)
