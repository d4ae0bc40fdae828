"""What CLDR writes, in each of its locales, is read as that value or not at all."""

import random
from datetime import datetime, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

from babel import Locale, dates, localedata, numbers

from structgen.readings import readings

ZONES = ["America/New_York", "Asia/Kolkata", "Europe/Berlin", "America/Sao_Paulo", "UTC"]
WIDTHS = ["short", "medium", "long", "full"]


def samples(name):
    """Each is a text, its kind, its value, and the other values that it may stand for."""
    rng, locale = random.Random(name), Locale.parse(name)
    system = {"locale": locale, "numbering_system": rng.choice(["latn", "default"])}
    number = Decimal(rng.randrange(-(10**9), 10**8)) / 100
    yield numbers.format_decimal(number, **system), "number", number, []

    currency = rng.choice([*numbers.get_territory_currencies(locale.territory or "BR"), "EUR"])
    style = rng.choice(["standard", "accounting"])
    text = numbers.format_currency(number, currency, format_type=style, currency_digits=False, **system)
    yield text, "number", number, [-number] * text.endswith((")", "-"))

    day = datetime(rng.randrange(1990, 2040), rng.randint(1, 12), rng.randint(1, 28))
    yield dates.format_date(day, rng.choice(WIDTHS), locale), "date", day.date(), []

    width, zone = rng.choice(WIDTHS), ZoneInfo(rng.choice(ZONES))
    second = 0 if width == "short" else rng.randrange(60)
    moment = day.replace(hour=rng.randrange(24), minute=rng.randrange(60), second=second, tzinfo=zone)
    offset = timezone(moment.utcoffset()) if width in ("long", "full") else None
    yield dates.format_time(moment, width, locale=locale), "time", moment.time().replace(tzinfo=offset), []


def names_no_offset(value, right):
    """Whether it has the right clock time in a zone that is not known, and so can never become UTC."""
    is_unknown = getattr(value, "tzinfo", None) is not None and value.utcoffset() is None
    return is_unknown and value.replace(tzinfo=None) == right.replace(tzinfo=None)


def test_nothing_is_read_as_another_value():
    misread, unread, count = [], [], 0
    for name in sorted(localedata.locale_identifiers()):
        for text, kind, right, others in samples(name):
            count += 1
            found = [value for reading in readings(f"| {text} |", kind, name) for value in reading.values]
            if not found:
                unread.append((name, text))
            elif not all(each in (right, *others) or names_no_offset(each, right) for each in found):
                misread.append((name, text, found))
    assert misread == []
    assert len(unread) < count / 200, unread
