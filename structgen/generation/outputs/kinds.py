"""Each kind of output, with its examples, its prompt and its writer."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

from structgen.compiler import CompiledGrammar
from structgen.generation.conversation import Message
from structgen.generation.grounding.wraps import unwrap
from structgen.generation.outputs.calls import CallWriter
from structgen.generation.outputs.content import ContentWriter
from structgen.generation.outputs.plan import Plan
from structgen.generation.outputs.writer import Runtime, Writer
from structgen.generation.prompt import tools
from structgen.generation.prompt.call_forms import OwnForm
from structgen.generation.prompt.messages import ChatPrompt, Examples, as_turns
from structgen.generation.prompt.rewrites import Messages
from structgen.generation.prompt.schema_text import describe
from structgen.generation.request import Request
from structgen.schema.toolset import ToolsTarget

_MOST_PROBLEMS = 8


class Output:
    """Free text, or that of a hand-written grammar. `form` is the model's own for the request's tools."""

    writer: type[Writer] = ContentWriter

    def __init__(self, request: Request, form: OwnForm | None) -> None:
        self._request, self._options, self._form = request, request.options, form

    def plan(self, examples: Examples | None = None) -> Plan:
        """By default with the user's examples, or else with made-up ones where those help."""
        examples = self._examples() if examples is None else examples
        return Plan(self._request, replace(self._prompt(examples), correction=self._correction()), examples)

    def _examples(self) -> Examples:
        return self._options.examples

    def _task(self) -> str | None:
        return None

    def _turns(self) -> Messages:
        """The user's messages after their instructions."""
        return self._request.messages[len(self._own_instructions()) :]

    def _prompt(self, examples: Examples) -> ChatPrompt:
        request, turns, task = self._request, self._turns(), self._task()
        if self._options.text_first and not request.is_learnt and turns and turns[-1].role == "user":
            shown = [f"The answer for another text: {answer}" for _, answer in examples]
            parts = f"<text>\n{turns[-1].content}\n</text>", task, *shown, "Answer for the text in the tags."
            turns, task, examples = (*turns[:-1], replace(turns[-1], content=_paragraphs(*parts))), None, ()
        listing = tools.in_view(request.shown_tools) if request.shown_tools and not self._form else None
        fixed = max(0, len(examples) - request.retrieved)
        return ChatPrompt(
            instructions=self._instructions(listing, task),
            examples=as_turns(examples[:fixed]),
            retrieved=as_turns(examples[fixed:]),
            conversation=turns,
            form=self._form,
        )

    def _own_instructions(self) -> list[str]:
        leading = takewhile(lambda each: each.role == "system", self._request.messages)
        return [each.content for each in leading]

    def _instructions(self, *ours: str | None) -> Messages:
        text = _paragraphs(self._options.system, *self._own_instructions(), *ours)
        return (Message("system", text),) if text else ()

    def _correction(self) -> Messages:
        if not self._request.rejected:
            return ()
        attempt = self._request.rejected[-1]
        problems = "".join(f"\n- {problem}" for problem in attempt.problems[:_MOST_PROBLEMS])
        complaint = f"That answer is invalid:{problems}\nWrite a corrected one."
        return Message("assistant", attempt.text), Message("user", complaint)


class _Json(Output):
    def __init__(self, request: Request, form: OwnForm | None) -> None:
        super().__init__(request, form)
        assert isinstance(request.grammar, CompiledGrammar)
        self._grammar = request.grammar

    def _task(self) -> str | None:
        if self._request.is_learnt:  # Stored adapters have learnt these very words.
            return "Answer in JSON."
        return tools.after_calls(_description(self._grammar)) if self._form else _description(self._grammar)

    def _turns(self) -> Messages:
        """A model that copies from wrapped prose stops at the end of the line, so it is shown none."""
        turns = super()._turns()
        if not self._grammar.verbatim:
            return turns
        return tuple(replace(it, content=unwrap(it.content)) if it.role == "user" else it for it in turns)


class _Calls(_Json):
    writer = CallWriter

    def _examples(self) -> Examples:
        """Made-up ones would teach a model to do without reasoning or images."""
        options = self._options
        if options.examples or options.think or self._request.images or self._form or not options.calibrate:
            return options.examples
        return tools.made_up_examples(self._grammar)

    def _prompt(self, examples: Examples) -> ChatPrompt:
        if self._form:  # The same prompt serves the calls and the content that may come instead.
            content = self._request.for_content()
            content = replace(content, options=replace(content.options, text_first=False))
            return replace(output_of(content, self._form)._prompt(()), examples=tools.as_calls(examples))
        # The list of tools comes after the made-up examples, which have tools of their own.
        made_up, own = ((), examples) if self._options.examples else (examples, ())
        return ChatPrompt(
            instructions=self._instructions(tools.instructions(self._grammar)),
            examples=as_turns(made_up),
            conversation=tools.offered(self._grammar, (*as_turns(own), *self._turns())),
        )


def output_of(request: Request, form: OwnForm | None = None) -> Output:
    if request.target is None:
        return Output(request, form)
    return (_Calls if isinstance(request.target, ToolsTarget) else _Json)(request, form)


def writer_for(plan: Plan, runtime: Runtime) -> Writer:
    return output_of(plan.request).writer(plan, runtime)


def _paragraphs(*texts: str | None) -> str:
    return "\n\n".join(text for text in texts if text)


@lru_cache(maxsize=64)
def _description(grammar: CompiledGrammar) -> str:
    return describe(grammar.fields)
