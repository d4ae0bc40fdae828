"""What follows from the definition of `Unordered`: its cheapest text, and how much of it GBNF can say."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from structgen.gbnf.nodes import Key, Member, Unordered

MOST_CONDITIONS = 64
"""The matcher keeps them in one word."""
MOST_EXPORTED_KEYS = 8
"""GBNF needs a rule for each subset of the keys that it keeps track of."""
_MOST_EXPORTED_STATES = 1024


class Plan(NamedTuple):
    """Members that make up a whole set, as a list from the last to the first."""

    cost: int = 0
    last: Member | None = None
    earlier: Plan | None = None

    def members(self) -> list[Member]:
        found, plan = [], self
        while plan.last is not None and plan.earlier is not None:
            found.append(plan.last)
            plan = plan.earlier
        return found[::-1]


Cost = Callable[[Member], int | None]
"""What a member costs, or None if it cannot be written."""


def members_of(node: Unordered) -> list[Member]:
    return [*(member for key in node.keys for member in key.members), *node.others]


def cheapest(node: Unordered, cost: Cost, spare: int = 0) -> Plan | None:
    """The plan of the least cost. It may have `spare` more of the others than a plan can need."""
    *_, plans = partial_plans(node, cost, spare)
    whole = (plan for (unmet, count), plan in plans.items() if not unmet and count >= node.minimum)
    return min(whole, key=lambda plan: plan.cost, default=None)


def partial_plans(node: Unordered, cost: Cost, spare: int = 0) -> Iterator[dict[tuple[int, int], Plan]]:
    """Key after key, the cheapest plan for each count and set of unmet conditions."""
    keys = list(node.keys)
    if node.others:  # Each of them in a plan makes up the count or meets a condition.
        keys += [Key(node.others)] * (node.minimum + node.conditions.bit_count() + spare)
    later = [0]
    for key in reversed(keys):
        later.append(later[-1] | key.absence_meets)
        for member in key.members:
            later[-1] |= member.meets
    later.pop()
    most = node.maximum if node.maximum is not None and node.maximum < len(keys) else None
    plans = {(node.conditions, 0): Plan()}
    yield plans
    for key in keys:
        can_be_met = later.pop()
        ways = []
        if not key.required:
            ways += [(unmet & ~key.absence_meets, count, plan) for (unmet, count), plan in plans.items()]
        for member in key.members:
            if (own := cost(member)) is not None:
                ways += [
                    (unmet & ~member.meets, count + 1, Plan(plan.cost + own, member, plan))
                    for (unmet, count), plan in plans.items()
                    if count != most
                ]
        plans = {}
        for unmet, count, plan in ways:
            state = unmet, min(count, node.minimum) if most is None else count
            if not unmet & ~can_be_met and (state not in plans or plan.cost < plans[state].cost):
                plans[state] = plan
        yield plans


def for_export(node: Unordered) -> Unordered:
    """`node` itself if GBNF can say it. Otherwise only its required keys are tracked, if they are few."""
    counts = (node.maximum or node.minimum) if node.others else 1
    states = counts << min(len(members_of(node)), _MOST_EXPORTED_STATES)
    if len(node.keys) <= MOST_EXPORTED_KEYS and states <= _MOST_EXPORTED_STATES:
        return node
    tracks_required = sum(key.required for key in node.keys) <= MOST_EXPORTED_KEYS
    keys: list[Key] = []
    others: list[Member] = []
    for key in (*node.keys, Key(node.others)):
        members = tuple(Member(member.body) for member in key.members)
        if key.required and tracks_required:
            keys.append(Key(members, required=True))
        else:
            others += members
    return replace(node, keys=tuple(keys), others=tuple(others), minimum=1, maximum=None, conditions=0)
