"""Dates in a folded text. Each is two or three runs of digits, and the gaps between them tell its form."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from structgen.readings.conventions import Conventions, month_names
from structgen.readings.folding import Folded, is_letter, letters
from structgen.readings.patterns import any_of, expression
from structgen.readings.reading import Reading, Spelling, settle

_ORDERS = ("dmy", "mdy", "ymd")
_FIRST_YEAR = 1950
"""Of the hundred that two digits stand for. It is fixed, so that an answer does not depend on the clock."""
_BUDDHIST_ERA = 543
_ERAS = {"明治": 1867, "大正": 1911, "昭和": 1925, "平成": 1988, "令和": 2018, "民國": 1911, "民国": 1911}
_ERAS |= {"s": _ERAS["昭和"], "h": _ERAS["平成"], "r": _ERAS["令和"]}
"""The year before the first of each."""
_IN_ERA = re.compile(
    r"(?P<era>明治|大正|昭和|平成|令和|民[國国]|(?<![a-z\d])[shr](?=\d\d?[./]))\s?(?P<y>\d{1,3})"
    r"\s?[年./]\s?(?P<m>\d\d?)\s?[月./]\s?(?P<d>\d\d?)(?![./]?\d)(?:\s?日)?"
)
_YEARS_IN_DIGITS = range(1600, 2400)
"""With no name of a month, any other year is of another calendar, such as the Persian 1402."""
_CLOCK_AND_YEAR = re.compile(
    r"\s\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\s[a-z]{1,5}|\s[-+]\d{2,4}){0,2}\s(\d{4})(?!\d)"
)
_LONGEST_GAP = 32
_THAI = re.compile("[\u0e00-\u0e7f]")
_GOES_ON = re.compile(r"[:.,]\d|\s?[ap]\.?m\b|\s?%|\s(?:bce?|ad|ce)\b")
"""After two digits, this shows that they are an hour, an amount or a year of antiquity."""
_ONLY_A_DATE = re.compile(r"[^;:!?()|=]*")
_RANGE = re.compile(r"(?:st|nd|rd|th|\.)?\s?[-~]\s?")


class _Digits(NamedTuple):
    start: int
    end: int
    digits: str
    before: str
    """The end of the text between the previous run and this one."""
    is_near: bool
    """Whether `before` is all of that text."""

    @property
    def may_be_day(self) -> bool:
        return len(self.digits) <= 2 and 1 <= int(self.digits) <= 31


def find_dates(folded: Folded, conventions: Conventions) -> Iterator[Reading[date]]:
    dates = _Dates(folded.text.replace("元年", "1年"), conventions)
    return settle(dates.with_own_forms(list(dates.spellings())), conventions.order)


@lru_cache(maxsize=32)
def _own_forms(conventions: Conventions) -> set[re.Pattern[str]]:
    groups = {"y": r"(?P<y>\d{4})", "d": r"(?P<d>\d\d?)", "M": r"(?P<m>\d\d?)"}
    forms = set()
    for locale in conventions.own:
        groups |= dict.fromkeys(("MMM", "MMMM"), f"(?P<m>{any_of(name for name, _ in month_names(locale))})")
        forms |= {expression(pattern, groups) for pattern in locale.date_formats.values()}
    return forms


class _Dates:
    def __init__(self, text: str, conventions: Conventions) -> None:
        self._text, self._conventions = text, conventions
        self._runs: list[_Digits] = []
        last = -_LONGEST_GAP
        for match in re.finditer(r"\d+", text):
            start, end = match.span()
            before = text[max(0, last, start - _LONGEST_GAP) : start]
            self._runs.append(_Digits(start, end, match[0], before, len(before) == start - last))
            last = end

    def spellings(self) -> Iterator[Spelling[date]]:
        taken = 0
        for index, run in enumerate(self._runs):
            if run.start < taken or len(run.digits) not in (1, 2, 4, 8):
                continue
            for form in (self._compact, self._in_digits, self._name_between, self._name_first):
                if found := [spelling for spelling in form(index) if spelling.values]:
                    yield from found
                    taken = found[0].end
                    break

    def with_own_forms(self, usual: list[Spelling[date]]) -> list[Spelling[date]]:
        """A date in an era replaces what was read of its parts. The locale's own patterns fill the gaps."""
        found, text = [], self._text
        for match in _IN_ERA.finditer(text):
            year = str(_ERAS[match["era"]] + int(match["y"]))
            found.append(self._spelling(*match.span(), year, match["m"], match["d"]))
        taken = {at for each in found for at in range(each.start, each.end)}
        found += (each for each in usual if each.start not in taken)
        taken.update(at for each in usual for at in range(each.start, each.end))
        for match in (match for form in _own_forms(self._conventions) for match in form.finditer(text)):
            digits = "".join(filter(str.isdecimal, match["m"]))
            month = digits or self._conventions.months.get(letters(match["m"]), 0)
            if taken.isdisjoint(range(*match.span())) and int(match["y"]) in _YEARS_IN_DIGITS:
                found.append(self._spelling(*match.span(), match["y"], month, match["d"]))
                taken.update(range(*match.span()))
        return found

    def _following(self, index: int, count: int) -> list[_Digits]:
        """So many runs from `index` on, or none if they are far apart."""
        runs = self._runs[index : index + count]
        return runs if len(runs) == count and all(run.is_near for run in runs[1:]) else []

    def _compact(self, index: int) -> Iterator[Spelling[date]]:
        """`20240303`."""
        start, end, digits, *_ = self._runs[index]
        if len(digits) == 8 and digits.startswith(("19", "20")):
            yield self._spelling(start, end, digits[:4], digits[4:6], digits[6:])

    def _in_digits(self, index: int) -> Iterator[Spelling[date]]:
        """`04.12.2017`, `2017-12-04`, `4. 12. 17` and `2017年12月4日`."""
        if not (runs := self._following(index, 3)) or len(runs[1].digits) > 2:
            return
        first, second, third = runs
        separator, end, orders = second.before.strip(), third.end, list(_ORDERS)
        if separator == third.before.strip() and separator in ("-", "/", "."):
            around = (run.before for run in (first, *self._runs[index + 3 : index + 4]) if run.is_near)
            if separator in around and len(first.digits) != 4 != len(third.digits):
                return  # A part of a longer code, such as a telephone number.
        elif (marks := (letters(second.before), letters(third.before)))[0]:
            if marks not in self._conventions.marked_dates:
                return
            order, last = self._conventions.marked_dates[marks]
            orders, end = [order], end + len(last) * self._text.startswith(last, end)
        else:
            return
        values = {}
        for order in orders:
            digits = {field: run.digits for field, run in zip(order, runs, strict=True)}
            value = self._date(digits["y"], digits["m"], digits["d"])
            if value and value.year in _YEARS_IN_DIGITS:
                values[order if len(first.digits) < 4 and len(orders) > 1 else ""] = value
        yield Spelling(first.start, end, values)
        if "dmy" in values:
            yield from self._range_start(index, Spelling(first.start, end, {"": values["dmy"]}))

    def _name_between(self, index: int) -> Iterator[Spelling[date]]:
        """`3rd of March 2024`, `03-MAR-24` and `2024. március 3.`."""
        if not (runs := self._following(index, 2)):
            return
        first, second = runs
        day, year = (second, first) if len(first.digits) == 4 else runs
        if not (day.may_be_day and self._may_be_year(year) and _ONLY_A_DATE.fullmatch(second.before)):
            return
        if first.is_near and first.before in (":", "."):
            return  # The minutes of `14:30 March 20`.
        if any(self._name_first(index + 1)):
            return  # The name goes with what follows it, in `room 12 March 20, 2024`.
        if month := self._month(letters(second.before)):
            yield (spelling := self._spelling(first.start, second.end, year.digits, month, day.digits))
            if day is first:
                yield from self._range_start(index, spelling)

    def _name_first(self, index: int) -> Iterator[Spelling[date]]:
        """`March 3rd, 2024`, `Mar-03-24`, `Jun 13 04:10:55 2024`, and both ends of `March 3-5, 2024`."""
        runs = self._following(index, 3)
        if late := _CLOCK_AND_YEAR.match(self._text, self._runs[index].end):
            runs = [self._runs[index], _Digits(*late.span(1), late[1], "", is_near=True)]
        elif not (runs and _RANGE.fullmatch(runs[1].before) and len(runs[2].digits) == 4):
            runs = self._following(index, 2)
        if not runs or not all(day.may_be_day for day in runs[:-1]) or not self._may_be_year(runs[-1]):
            return
        *days, year = runs
        lead = days[0].before
        if len(year.digits) == 2 and not (year.before.endswith("'") or year.before == lead[-1:] != " "):
            return  # `March 3, 10 people`.
        if len(year.before) > 8 or not _ONLY_A_DATE.fullmatch(year.before):
            return
        for word in re.finditer(r"[^\s!-@]+", lead):
            name = letters(rest := lead[word.start() :])
            if len(rest) <= len(name) + 3 and (month := self._conventions.months.get(name)):
                if letters(year.before) in self._conventions.date_words:
                    start = days[0].start - len(rest)
                    yield from (self._spelling(start, year.end, year.digits, month, d.digits) for d in days)
                return

    def _range_start(self, index: int, last: Spelling[date]) -> Iterator[Spelling[date]]:
        """The first day of `3-5 March 2024` or `3.-5.3.2024`, given the last."""
        run, first = self._runs[index], self._runs[index - 1]
        if run.is_near and _RANGE.fullmatch(run.before) and first.may_be_day and not _is_joined(first):
            for value in last.values.values():
                if int(first.digits) < value.day:
                    yield Spelling(first.start, last.end, {"": value.replace(day=int(first.digits))})

    def _month(self, gap: str) -> int | None:
        """The month in letters such as `rdofmarch` or `demarzode`."""
        if not gap:
            return None
        words, months = self._conventions.date_words, self._conventions.months
        starts = [cut for cut in range(len(gap)) if gap[:cut] in words]
        ends = [cut for cut in range(len(gap), 0, -1) if gap[cut:] in words]
        return next((months[gap[a:b]] for a in starts for b in ends if gap[a:b] in months), None)

    def _may_be_year(self, run: _Digits) -> bool:
        return len(run.digits) == 4 or (len(run.digits) == 2 and not _GOES_ON.match(self._text, run.end))

    def _spelling(self, start: int, end: int, year: str, month: str | int, day: str) -> Spelling[date]:
        value = self._date(year, str(month), day, is_thai=bool(_THAI.search(self._text, start, end)))
        return Spelling(start, end, {"": value} if value else {})

    def _date(self, year: str, month: str, day: str, *, is_thai: bool = False) -> date | None:
        if len(month) > 2 or len(day) > 2 or len(year) not in (2, 4):
            return None
        number = int(year) if len(year) == 4 else _FIRST_YEAR + (int(year) - _FIRST_YEAR) % 100
        if is_thai or self._conventions.language == "th":
            number = 2500 + int(year) if len(year) == 2 and number < 1985 else number  # `67` is 2567.
            number -= _BUDDHIST_ERA * (number > 2400)
        with suppress(ValueError):
            return date(number, int(month), int(day)) if number >= 1000 else None
        return None


def _is_joined(run: _Digits) -> bool:
    return is_letter(run.before[-1:]) or (run.is_near and len(run.before) == 1 and not run.before.isspace())
