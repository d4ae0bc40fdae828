"""The real loop on a real vocabulary, with logits from a function instead of from weights."""

import numpy as np

from structgen.generation.backends.local.attempt import Generation
from structgen.generation.model import Job, LanguageModel
from structgen.generation.prompt.chat import Chat
from structgen.generation.prompt.messages import build_messages


class Scripted(LanguageModel):
    """`script(text, prompt)` gives the logits that follow `text`, the bytes after the prompt."""

    name = "scripted"

    def __init__(self, weights, script, n_ctx=4096):
        self.weights, self.script, self.n_ctx = weights, script, n_ctx
        self.chat = Chat(weights)
        self.prompts, self.needs = [], []

    @property
    def llama(self):
        return self.weights

    def prompt(self, request):
        text = self.chat.render(build_messages(request), think=request.options.think > 0)
        self.prompts.append(self.chat.encode(text)[0])
        return list(self.prompts[-1])

    def calibration(self, request):
        return None

    def start(self, request):
        return ScriptedJob(self, Generation(self, request))

    def logits(self, need):
        self.needs.append(need)
        assert len(need.items) <= self.n_ctx
        prompt = self.prompts[-1]
        texts = (b"".join(map(self.weights.piece, need.items[len(prompt) : n])) for n in need.lengths)
        return [self.script(text, self.weights.detokenize(prompt)) for text in texts]


class ScriptedJob(Job):
    def __init__(self, model, generation):
        self.model, self.generation = model, generation
        self.steps, self.logits = generation.run(), None

    @property
    def text(self):
        return self.result.text if self.result else self.generation.shown_text()

    def advance(self):
        try:
            self.logits = self.model.logits(self.steps.send(self.logits))
        except StopIteration as stop:
            self.result = stop.value

    def cancel(self):
        self.steps.close()


def saying(weights, *texts, n_ctx=4096):
    """A model that writes one of the texts. Each is a string, or a string and its probability."""
    weighted = [(each, 0.1**rank) if isinstance(each, str) else each for rank, each in enumerate(texts)]
    return Scripted(weights, lambda text, prompt: logits_towards(weights, text, weighted), n_ctx)


def logits_towards(weights, written, weighted):
    probabilities = np.full(weights.n_vocab, 1e-14)
    for text, probability in weighted:
        if text.encode().startswith(written):
            rest = weights.spell(text.encode()[len(written) :][:40])
            probabilities[rest[0] if rest else weights.eos] += probability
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
