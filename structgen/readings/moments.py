"""Dates with a time of day, in a folded text. A date alone is none: it does not say midnight."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from structgen.readings.conventions import Conventions
from structgen.readings.dates import find_dates
from structgen.readings.folding import Folded
from structgen.readings.reading import Reading
from structgen.readings.times import find_times

_REACH = 200
"""The most characters between a time and its date."""
_JOINT = re.compile(r"[.,]? ?[^\d\s.,;]{0,5} ?")
"""What makes one expression of the two: `T`, `, at `, ` um `."""


def find_moments(folded: Folded, conventions: Conventions) -> Iterator[Reading[datetime]]:
    """A time goes with the date that it is joined to, or else with the nearest one on either side."""
    text, dates = folded.text, sorted(find_dates(folded, conventions))
    if not dates:
        return
    clocks = list(find_times(folded, conventions))
    # Where times have dots, `06.09.22` is a time after a date, and else a date.
    in_clock = {at: clock for clock in clocks for at in range(clock.start, clock.end)}
    dates[1:] = [
        day
        for last, day in pairwise(dates)
        if not (day.start in in_clock and 0 < in_clock[day.start].start - last.end < 16)
    ]
    starts = [day.start for day in dates]
    spoken_for: set[int] = set()
    for clock in clocks:
        index = bisect_left(starts, clock.end)
        near = [
            (day, text[min(day.end, clock.end) : max(day.start, clock.start)])
            for day in dates[max(0, index - 1) : index + 1]
            if 0 <= max(day.start - clock.end, clock.start - day.end) <= _REACH
            or day.start < clock.start < clock.end < day.end
        ]
        joined = [(day, gap) for day, gap in near if _JOINT.fullmatch(gap) and day.start not in spoken_for]
        spoken_for.update(day.start for day, _ in joined[:1])
        for day, _ in joined[:1] or near:
            values = tuple(datetime.combine(value, clock.values[0]) for value in day.values)
            yield Reading(min(day.start, clock.start), max(day.end, clock.end), values)
