"""The real loop on a real vocabulary, with logits from a function instead of from weights."""

from types import SimpleNamespace

import numpy as np

from structgen.errors import StructgenError
from structgen.generation.backends.base import Backend
from structgen.generation.backends.local.attempt import LocalAttempt
from structgen.generation.driver.model import DrivenModel
from structgen.generation.prompt.chat import Chat

MARKER = "<issue_start>"
"""A control token of the test model's, which `saying` writes as one."""


class Scripted(DrivenModel):
    """`script(text, prompt)` gives the logits that follow `text`, the bytes after the prompt."""

    def __init__(self, weights, script, n_ctx=4096):
        super().__init__(ScriptedBackend(weights, script, n_ctx))
        self.prompts, self.needs = self.backend.prompts, self.backend.needs


class ScriptedBackend(Backend):
    """It is its own scheduler."""

    name = "scripted"

    def __init__(self, weights, script, n_ctx):
        self.weights, self.script, self.n_ctx = weights, script, n_ctx
        self.chat = Chat(weights)
        self.prompts, self.needs = [], []

    def native(self):
        return self.weights, None

    def own_form(self, tools):
        return self.chat.own_form(tools)

    def attempt(self, plan):
        text = self.chat.render(
            plan.prompt.messages, think=plan.request.options.think > 0, form=plan.prompt.form
        )
        self.prompts.append(self.chat.encode(text)[0])
        return LocalAttempt(plan, list(self.prompts[-1]), self.chat, self.n_ctx, self)

    def submit(self, steps, meter, prefix_length=0):
        return SimpleNamespace(steps=steps, logits=None, result=None, is_cancelled=False)

    def step(self, task):
        try:
            task.logits = [self.logits(need) for need in task.steps.send(task.logits)]
        except StopIteration as stop:
            task.result = stop.value
        except StructgenError as error:
            task.result = error

    def logits(self, need):
        self.needs.append(need._replace(items=list(need.items)))
        assert len(need.items) <= self.n_ctx
        prompt = self.prompts[-1]
        texts = (b"".join(map(self.weights.piece, need.items[len(prompt) : n])) for n in need.lengths)
        return [self.script(text, self.weights.detokenize(prompt)) for text in texts]


def saying(weights, *texts, n_ctx=4096):
    """A model that writes one of the texts. Each is a string, or a string and its probability."""
    weighted = [(each, 0.1**rank) if isinstance(each, str) else each for rank, each in enumerate(texts)]
    return Scripted(weights, lambda text, prompt: logits_towards(weights, text, weighted), n_ctx)


def logits_towards(weights, written, weighted):
    probabilities = np.full(weights.n_vocab, 1e-14)
    for text, probability in weighted:
        if text.encode().startswith(written):
            end = weights.eos if text.encode() == written else weights.special_tokens.get(MARKER)
            rest = weights.spell(text.encode()[len(written) :][:40].partition(MARKER.encode())[0])
            probabilities[rest[0] if rest else end] += probability
    return np.log(probabilities).astype(np.float32)


def adversary(weights, seed, n_ctx=4096):
    """A model with random likes that never wants to close anything."""
    rng = np.random.default_rng(seed)
    bias = np.zeros(weights.n_vocab, np.float32)
    for closer in (b'"', b"]", b"}", b" null"):
        bias[weights.vocabulary.starting_with(closer)] = -rng.choice([0, 8])
    bias[list(weights.end_tokens)] = -8
    noise = rng.normal(0, 3, 2 * weights.n_vocab).astype(np.float32)
    return Scripted(weights, lambda *_: noise[rng.integers(weights.n_vocab) :][: len(bias)] + bias, n_ctx)
