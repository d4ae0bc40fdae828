"""The steps of a call, with scripted logits: whether to call, which tool, and when to stop."""

import json

import pytest

import structgen
from structgen import BudgetError, Tools, TruncationError, TruncationWarning, complete
from structgen.generation.conversation import PastCall
from structgen.generation.outputs.call_odds import argument_probability
from structgen.generation.prompt.call_forms import OwnForm
from structgen.generation.prompt.chat import Chat
from structgen.generation.prompt.template import Template
from structgen.generation.result import Alternative, Field, Reply
from tests.generation.scripted import saying
from tests.generation.test_conversation import TEMPLATES
from tests.generation.test_tools import forecast


def forecast_all(city: str):
    """List each warning."""


def track(parcel: str):
    """Track a parcel."""


def listed(*calls):
    return json.dumps([{"name": name, "arguments": arguments} for name, arguments in calls])


OSLO, LIMA = (("forecast", {"city": city}) for city in ("Oslo", "Lima"))
PARCEL = "track", {"parcel": "K7"}
BOTH = "Get the weather forecast for Oslo and Lima."
TOOLS = Tools([forecast, track])


def template(call):
    return (
        "{% for t in tools %}<tool>{{ t | tojson }}</tool>{% endfor %}{% for m in messages %}[{{ m.role }}]"
        "{{ m.content }}{% for c in m.tool_calls | map(attribute='function') %}" + call + "{% endfor %}"
        "<|im_end|>{% endfor %}{{ '[assistant]' if add_generation_prompt }}"
    )


JSON_CALLS = template('<call>{"name": "{{ c.name }}", "arguments": {{ c.arguments | tojson }}}</call>')
TAGGED_CALLS = template("@{{ c.name }}{% for k, v in c.arguments.items() %}<{{ k }}>{{ v }}{% endfor %};")


def chat_with(weights, source):
    chat = Chat(weights)
    chat.template = Template(source)
    return chat


def with_template(model, weights, source):
    model.backend.chat = chat_with(weights, source)
    return model


@pytest.mark.parametrize(
    ("prompt", "texts", "wanted"),
    [
        (BOTH, [(listed(OSLO, LIMA), 1)], [OSLO, LIMA]),
        # Whether to call, and to call again, is the model's decision, whatever the words of the request.
        (BOTH, [("[]", 0.9), (listed(OSLO), 0.1)], []),
        ("Who wrote Hamlet?", [("[]", 0.1), (listed(OSLO), 0.9)], [OSLO]),
        (BOTH, [(listed(OSLO), 0.6), (listed(OSLO, LIMA), 0.4)], [OSLO]),
        # Those words settle which tool it is.
        (BOTH, [(listed(("track", {"parcel": "Oslo"})), 0.52), (listed(OSLO), 0.48)], [OSLO]),
        # A tool that was not offered does not become one that was.
        (BOTH, [(listed(("book", {"city": "Oslo"})), 0.9), (listed(OSLO), 0.1)], []),
        (BOTH, [(listed(OSLO, OSLO, LIMA), 1)], [OSLO]),
    ],
)
def test_the_model_decides_whether_to_call_and_features_only_rank(llama_model, prompt, texts, wanted):
    assert complete(TOOLS, prompt, model=saying(llama_model, *texts)).text == listed(*wanted)


def test_without_calibration_the_confidences_are_the_models_own(llama_model):
    model = saying(llama_model, ("[]", 0.2), (listed(("track", {"parcel": "K7"})), 0.6), (listed(OSLO), 0.2))
    choice = complete(TOOLS, BOTH, model=model, calibrate=False).fields["/0/name"]
    assert dict(choice.alternatives) == pytest.approx({"track": 0.6, "forecast": 0.2}, abs=1e-3)
    model = saying(llama_model, ("[]", 0.7), (listed(OSLO), 0.3))
    assert complete(TOOLS, BOTH, model=model, calibrate=False).fields[""].confidence == pytest.approx(
        0.7, abs=1e-3
    )


def test_a_seeded_sampler_takes_each_way_and_repeats_itself(llama_model):
    model = saying(llama_model, ("[]", 0.5), (listed(OSLO), 0.5))
    options = {"model": model, "calibrate": False, "temperature": 1}
    texts = [complete(TOOLS, BOTH, seed=seed % 4, **options).text for seed in range(8)]
    assert (set(texts), texts[:4]) == ({"[]", listed(OSLO)}, texts[4:])


def after(*calls):
    messages = [{"role": "user", "content": BOTH}]
    for call in calls:
        made = {"role": "assistant", "tool_calls": [structgen.ToolCall(None, *call)]}
        messages += made, {"role": "tool", "content": "Done."}
    return messages


@pytest.mark.parametrize(
    ("messages", "required", "wanted"),
    [
        (after(OSLO), False, []),
        (after(OSLO), True, [PARCEL]),
        (after(LIMA), False, [OSLO]),
        (after(OSLO, LIMA), False, [OSLO]),  # A new call may have changed its result.
        (after(LIMA, OSLO, LIMA, OSLO, LIMA), False, []),
        ([*after(OSLO), {"role": "user", "content": "Again."}], False, [OSLO]),
    ],
)
def test_a_call_that_has_its_result_is_not_made_again(llama_model, messages, required, wanted):
    model = saying(llama_model, (listed(OSLO), 0.95), (listed(PARCEL), 0.05))
    assert complete(Tools(TOOLS.tools, required=required), messages, model=model).text == listed(*wanted)


def test_the_counts_and_the_budget_hold(llama_model):
    model = saying(llama_model, "[]", listed(OSLO, LIMA))
    assert complete(Tools([forecast], required=True, parallel=False), BOTH, model=model).text == listed(OSLO)
    model = saying(llama_model, listed(OSLO, LIMA))
    with pytest.warns(TruncationWarning):
        result = complete(TOOLS, BOTH, model=model, max_tokens=24)
    assert (result.text, result.truncated) == (listed(OSLO), ("",))
    with pytest.raises(TruncationError, match="max_tokens=24"):
        complete(TOOLS, BOTH, model=model, max_tokens=24, on_limit="raise")
    with pytest.raises(BudgetError):
        complete(Tools([forecast], required=True), BOTH, model=model, max_tokens=5)


def test_a_model_writes_calls_as_its_template_has_them(llama_model):
    calls = "".join(f"<call>{json.dumps(call)}</call>" for call in json.loads(listed(OSLO, LIMA)))
    model = with_template(saying(llama_model, calls), llama_model, JSON_CALLS)
    assert complete(TOOLS, BOTH, model=model).text == listed(OSLO, LIMA)
    model = with_template(saying(llama_model, ("It rains.", 0.99), (calls, 0.01)), llama_model, JSON_CALLS)
    result = complete(TOOLS, BOTH, model=model, calibrate=False)
    assert (result.value, result.fields[""].confidence) == ([], pytest.approx(0.99, abs=1e-3))


@pytest.mark.parametrize(
    ("opening", "cities", "is_made"),
    [(0.95, ["Oslo"], True), (0.95, ["Oslo", "Lima", "Rome", "Cairo"], False), (1, ["Oslo", "Lima"], True)],
    ids=["likely", "a guessed argument", "sure of the call"],
)
def test_a_model_that_guesses_an_argument_must_be_surer_of_its_call(llama_model, opening, cities, is_made):
    call = '<call>{"name": "forecast", "arguments": {"city": "%s"}}</call>'
    texts = [("Where?", 1 - opening), *((call % city, opening / len(cities)) for city in cities)]
    model = with_template(saying(llama_model, *texts), llama_model, JSON_CALLS)
    assert bool(complete(TOOLS, "Will it rain?", model=model).value) == is_made
    assert complete(TOOLS, "Will it rain?", model=model, calibrate=False).value


def test_a_long_argument_is_judged_by_its_tokens_and_not_by_its_length():
    fields = {"/to": Field(raw_probability=0.95), "/body": Field(raw_probability=0.9**50)}
    arguments = Reply(json.dumps({"to": "Ada", "body": "word " * 50}), fields=fields)
    assert argument_probability(arguments, str.split) == pytest.approx(0.9)


def test_doubt_about_case_or_order_is_not_held_against_a_call():
    cases = Alternative("golf", 0.5, 0.45), Alternative("Golf", 0.4, 0.4), Alternative("polo", 0.1, 0.1)
    arguments = Reply('{"sport": "golf"}', fields={"/sport": Field(0.5, cases, raw_probability=0.45)})
    assert argument_probability(arguments, str.split) == pytest.approx(0.85)
    fields = {f"/ids/{at}": Field(raw_probability=each) for at, each in enumerate((0.49, 1))}
    assert argument_probability(Reply('{"ids": [1, 2]}', fields=fields), str.split) == pytest.approx(0.7)


def test_a_name_does_not_take_the_probability_of_a_longer_one(llama_model):
    texts = ('@forecast_all{"city": "Oslo"}', 0.7), ('@forecast{"city": "Oslo"}', 0.3)
    model = with_template(saying(llama_model, *texts), llama_model, TAGGED_CALLS)
    result = complete(Tools([forecast, forecast_all], parallel=False), BOTH, model=model, calibrate=False)
    assert dict(result.fields["/0/name"].alternatives) == pytest.approx(
        {"forecast_all": 0.7, "forecast": 0.3}, abs=1e-3
    )


def test_a_template_lists_the_tools_itself(model, monkeypatch):
    monkeypatch.setattr(model.backend, "chat", chat_with(model.llama, JSON_CALLS))
    examples = [("Oslo?", json.loads(listed(OSLO)))]
    prompt = structgen.render_prompt(Tools([forecast]), "Lima?", model=model, examples=examples)
    assert json.loads(prompt[6:].partition("</tool>")[0])["function"]["parameters"]["required"] == ["city"]
    assert prompt.partition("</tool>")[2] == (
        f"[user]Oslo?<|im_end|>[assistant]<call>{listed(OSLO)[1:-1]}</call><|im_end|>[user]Lima?<|im_end|>[assistant]"
    )
    [call] = structgen.generate(
        Tools([forecast], required=True, parallel=False), "Lima?", model=model, examples=examples
    )
    assert call.arguments["city"] == "Lima"


def test_a_form_is_used_only_where_its_calls_can_be_followed():
    first = [PastCall(1, "first", '{"key": 1}')]
    assert not OwnForm(Template(TEMPLATES["whole"])).is_usable  # It lists no tools.
    assert not OwnForm(
        Template(JSON_CALLS.replace("{{ m.content }}", "{{ '<final>' + m.content if m.content }}"))
    ).is_usable
    for source in (JSON_CALLS, TAGGED_CALLS, *TEMPLATES.values()):
        if (form := OwnForm(Template(source))).is_usable:
            assert "second" in form.lead([], "second")
            assert (lead := form.lead(first, "second")) is None or lead.index("first") < lead.index("second")
