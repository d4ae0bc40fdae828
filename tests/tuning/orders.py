"""Labelled orders from a few templates, and a scripted model to tune on them."""

import json
import random

from structgen.generation.backends.base import Backend, FinishedAttempt
from structgen.generation.driver.model import DrivenModel
from structgen.generation.result import Field, Reply

ORDER = {
    "type": "object",
    "properties": {
        "intent": {"enum": ["buy", "send_back"]},
        "item": {"type": "string", "x-verbatim": True},
        "town": {"type": ["string", "null"], "x-verbatim": True},
    },
    "required": ["intent", "item", "town"],
    "additionalProperties": False,
}

ITEMS = ["lamp", "desk", "red kettle", "wool rug", "chair", "mirror", "oak shelf", "clock", "vase", "pan"]
TOWNS = ["Oslo", "Lyon", "Porto", "Graz", "Bad Ems", "Cork", "Turku", "Brno"]
OPENINGS = {"buy": ["I would like a", "Please get me a"], "send_back": ["Refund my", "Take back this"]}


def orders(count, seed=0):
    """Different pairs of a text and its label."""
    generator, found = random.Random(seed), {}
    while len(found) < count:
        intent, item = generator.choice(list(OPENINGS)), generator.choice(ITEMS)
        town = generator.choice(TOWNS) if generator.random() < 0.7 else None
        text = f"{generator.choice(OPENINGS[intent])} {item}{f' in {town}' if town else ''}, thanks."
        found[text] = {"intent": intent, "item": item, "town": town}
    return list(found.items())


def truth(text):
    return {
        "intent": "buy" if text.startswith(tuple(OPENINGS["buy"])) else "send_back",
        "item": next(item for item in ITEMS if f" {item}" in text),
        "town": next((town for town in TOWNS if town in text), None),
    }


def careless(text):
    return {**truth(text), "intent": "buy", "town": None}


class Pupil(Backend):
    """Answers in one way if it is shown retrieved examples, and in another if not. It is always sure."""

    name = "pupil"

    def __init__(self, shown=truth, unshown=careless):
        self.shown, self.unshown, self.plans = shown, unshown, []

    def attempt(self, plan):
        self.plans.append(plan)
        value = (self.shown if plan.request.retrieved else self.unshown)(plan.request.source)
        return FinishedAttempt(Reply(json.dumps(value), fields={f"/{key}": Field(0.99) for key in value}))


def pupil(**ways):
    return DrivenModel(Pupil(**ways))
