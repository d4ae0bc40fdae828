import random
import subprocess
import sys
from datetime import date, time
from decimal import Decimal

import pytest
from babel.dates import format_date, format_time
from babel.numbers import format_currency, format_decimal

from structgen import OptionError
from structgen.readings import readings

LOCALES = [
    *("en_US", "en_GB", "en_IN", "de_DE", "fr_FR", "fr_CA", "es_MX", "pt_BR", "it", "nl", "sv"),
    *("fi", "da", "pl", "cs", "hu", "ru", "uk", "bg", "el", "tr", "ar_EG", "he", "fa", "hi", "bn", "th"),
    *("vi", "id", "ja", "ko", "zh", "zh_TW", "ca", "lt", "hr", "sw"),
]


def read(text, kind, locale=None):
    """Each spelling with its values, as `spelling=value|value`."""
    return [
        f"{text[start:end]}={'|'.join(f'{v:f}' if kind == 'number' else v.isoformat() for v in values)}"
        for start, end, values in readings(text, kind, locale)
    ]


@pytest.mark.parametrize(
    ("text", "locale", "expected"),
    [
        ("It is 19.99.", None, ["19.99=19.99"]),
        ("1.234,50 € or $1,234.50", None, ["1.234,50=1234.50", "1,234.50=1234.50"]),
        ("1.234", None, ["1.234=1.234|1234"]),
        ("1.234 and 2,5", None, ["1.234=1234|1.234", "2,5=2.5"]),
        ("1.234", "de-DE", ["1.234=1234"]),
        ("1,234", "de_DE.UTF-8", ["1,234=1.234"]),
        ("19.99", "de", ["19.99=19.99"]),
        ("0,500", None, ["0,500=0.500"]),
        ("CHF 1’234.50, ₹12,34,567", None, ["1’234.50=1234.50", "12,34,567=1234567"]),
        ("1\u202f234,5", None, ["1\u202f234,5=1234.5"]),
        ("2 150,00", None, ["2 150,00=2150.00", "2=2", "150,00=150.00"]),
        ("١٬٢٣٤٫٥ ४२ ４２", None, ["١٬٢٣٤٫٥=1234.5", "४२=42", "４２=42"]),
        ("RM6.00 20mg No.5 .5", None, ["6.00=6.00", "20=20", "5=5", ".5=0.5"]),
        ("−5 -$2 $-3 -RM4.00", None, ["−5=-5", "-$2=-2", "-3=-3", "-RM4.00=-4.00"]),
        ("10-20, A-1, - 7", None, ["10=10", "20=20", "1=1", "7=7"]),
        ("5.00- (6.00) (7)", None, ["5.00-=-5.00|5.00", "6.00=6.00|-6.00", "7=7"]),
        ("1.50-2.50", None, ["1.50=1.50", "2.50=2.50"]),
        ("1.5,2.5,3", None, ["1.5=1.5", "2.5=2.5", "3=3"]),
        ("1.5e-3", None, ["1.5e-3=0.0015"]),
        ("$1.5 million, 5 m", None, ["1.5 million=1500000", "1.5=1.5", "5=5"]),
        ("2,5 Mio. 3万円", None, ["2,5 Mio=2500000", "2,5=2.5", "3万=30000", "3=3"]),
        ("-R$ 48,90, -EUR 5, CHF-6, -%7", None, ["-R$ 48,90=-48.90", "-EUR 5=-5", "-6=-6", "-%7=-7"]),
        ("10€-20€, 1%-2%, - $5, -Top 3", None, ["10=10", "20=20", "1=1", "2=2", "5=5", "3=3"]),
        ("$1,200 $(740) and ($8)", "en", ["1,200=1200", "(740)=-740", "8=8|-8"]),
        ("18€50 and $18$50", None, ["18€50=18.50", "18=18", "50=50"]),
        ("8万5000円、1億2000万、1만 5천", None, ["8万5000=85000", "1億2000万=120000000", "1만 5천=15000"]),
        ("3万5、8万五千、1⅓", None, []),
        ("１２，８００円", None, ["１２，８００=12800"]),
        ("1½, 1⁄4, 3/4", None, ["1½=1.5", "1⁄4=0.25", "3/4=0.75", "3=3", "4=4"]),
        ("Flat 4B, 14 Mill Lane, Seat 12K, 5m", None, ["4=4", "14=14", "12=12", "5=5"]),
        ("$4B, 5M users", None, ["4B=4000000000", "4=4", "5M=5000000", "5=5"]),
        ("R$ 5 mil", None, ["5 mil=5000", "5=5"]),
        ("4 mil millones", "es", ["4 mil millones=4000000000", "4=4"]),
        ("3×10⁸", None, ["3×10⁸=300000000"]),
        ("9" * 5000, None, []),
    ],
    ids=lambda value: str(value)[:20],
)
def test_numbers(text, locale, expected):
    assert read(text, "number", locale) == expected


@pytest.mark.parametrize(
    ("text", "locale", "expected"),
    [
        ("04.12.2017", None, ["04.12.2017=2017-12-04|2017-04-12"]),
        ("04.12.2017", "de_DE", ["04.12.2017=2017-12-04"]),
        ("04/12/2017", "en_US", ["04/12/2017=2017-04-12"]),
        ("25/12/2017", "en_US", ["25/12/2017=2017-12-25"]),
        ("4/12/2017 4/25/2017", None, ["4/12/2017=2017-04-12|2017-12-04", "4/25/2017=2017-04-25"]),
        ("04:56PM 565420 28-01-18", None, ["28-01-18=2018-01-28|2028-01-18"]),
        ("31.12.55", None, ["31.12.55=1955-12-31"]),
        ("2017-04-12T10:00 20240303", "de", ["2017-04-12=2017-04-12", "20240303=2024-03-03"]),
        ("the 3rd of March, 2024", None, ["3rd of March, 2024=2024-03-03"]),
        ("Due Sept. 3rd, 2024", None, ["Sept. 3rd, 2024=2024-09-03"]),
        ("room 12 March 20, 2024", None, ["March 20, 2024=2024-03-20"]),
        ("05 MAY 18 18:06, 03Jan2020", None, ["05 MAY 18=2018-05-05", "03Jan2020=2020-01-03"]),
        ("Mar-03-24", None, ["Mar-03-24=2024-03-03"]),
        ("le 1er FEVRIER 2024", None, ["1er FEVRIER 2024=2024-02-01"]),
        ("3. Ma\u0308rz\n2024", None, ["3. Ma\u0308rz\n2024=2024-03-03"]),
        ("3 de diciembre del 2024", None, ["3 de diciembre del 2024=2024-12-03"]),
        ("於2024年3月5日に", None, ["2024年3月5日=2024-03-05"]),
        ("ngày 3 tháng 5 năm 2024", None, ["3 tháng 5 năm 2024=2024-05-03"]),
        ("3 มีนาคม 2567", None, ["3 มีนาคม 2567=2024-03-03"]),
        ("3 listopada 2024", "hr", ["3 listopada 2024=2024-10-03"]),
        ("3–5 March 2024", None, ["3–5 March 2024=2024-03-03", "5 March 2024=2024-03-05"]),
        ("May 3-5, 2024", None, ["May 3-5, 2024=2024-05-03", "May 3-5, 2024=2024-05-05"]),
        ("平成28年7月14日 令和元年5月1日", None, ["平成28年7月14日=2016-07-14", "令和元年5月1日=2019-05-01"]),
        ("H28.7.14 民國99年1月2日", None, ["H28.7.14=2016-07-14", "民國99年1月2日=2010-01-02"]),
        ("3 มี.ค. 67", None, ["3 มี.ค. 67=2024-03-03"]),
        ("1402/12/15, 2567-03-05, 15 March 44 BC", None, []),
        ("18. Mrz 2024", "de", ["18. Mrz 2024=2024-03-18"]),
        ("2024. gada 17. februāris", "lv", ["2024. gada 17. februāris=2024-02-17"]),
        ("31.02.2024; 3 March 14:30; March 3, 10 people; 01.02.03.04.05; 3 cats 2024", None, []),
    ],
)
def test_dates(text, locale, expected):
    assert read(text, "date", locale) == expected


@pytest.mark.parametrize(
    ("text", "locale", "expected"),
    [
        ("04:56PM, 12 am, 12:05 p.m.", None, ["04:56PM=16:56:00", "12 am=00:00:00", "12:05 p.m.=12:05:00"]),
        ("9:00-11:00", None, ["9:00=09:00:00", "11:00=11:00:00"]),
        ("9-11 pm", None, ["9=21:00:00", "11 pm=23:00:00"]),
        ("11-1pm", None, ["11=11:00:00", "1pm=13:00:00"]),
        ("von 7 bis 9 abends", "de", ["7=19:00:00", "9 abends=21:00:00"]),
        ("2:30 to 4:00 pm", None, ["2:30=14:30:00", "4:00 pm=16:00:00"]),
        ("9 am 10:30", None, ["9 am=09:00:00", "10:30=10:30:00"]),
        ("10:00:05.25-05:00", None, ["10:00:05.25-05:00=10:00:05.250000-05:00"]),
        ("10:00Z, 11:00 UTC+2", None, ["10:00Z=10:00:00+00:00", "11:00 UTC+2=11:00:00+02:00"]),
        ("14.30 Uhr, 14h30, 9 Uhr", None, ["14.30 Uhr=14:30:00", "14h30=14:30:00", "9 Uhr=09:00:00"]),
        ("um 12:30 am 3. Mai", None, ["12:30=12:30:00"]),
        ("8 Uhr abends, 9 h du matin", None, ["8 Uhr abends=20:00:00", "9 h du matin=09:00:00"]),
        ("11 at night, 2 at night", None, ["11 at night=23:00:00", "2 at night=02:00:00"]),
        ("在下午3点半 오후 2시 5분", None, ["下午3点半=15:30:00", "오후 2시 5분=14:05:00"]),
        ("9:30 em Lisboa", None, ["9:30=09:30:00"]),
        ("at noon, not this afternoon", None, ["noon=12:00:00"]),
        ("7:45 tonight; heute Abend um 7:45", None, ["7:45 tonight=19:45:00", "Abend um 7:45=19:45:00"]),
        ("half past 7 pm, 5 heures et demie", None, []),
        ("16:20 -0400; 10:00:00-05", None, ["16:20 -0400=16:20:00-04:00", "10:00:00-05=10:00:00-05:00"]),
        ("9:00-11:00 CET", None, ["9:00=09:00:00+01:00", "11:00 CET=11:00:00+01:00"]),
        ("10:00 Eastern Daylight Time", None, ["10:00 Eastern Daylight Time=10:00:00-04:00"]),
        ("10:00 IST", "en_IN", ["10:00 IST=10:00:00+05:30"]),
        (
            "10h et 11h, 9:00 -11:00",
            None,
            ["10h=10:00:00", "11h=11:00:00", "9:00=09:00:00", "11:00=11:00:00"],
        ),
        ("14.30", "fi", ["14.30=14:30:00"]),
        ("14.30, 25:00, 3 amps, 16:9, 24:30", None, []),
    ],
)
def test_times(text, locale, expected):
    assert read(text, "time", locale) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-05T14:30:00+01:00", ["2024-03-05T14:30:00+01:00"]),
        ("20240305T143000Z", ["2024-03-05T14:30:00+00:00"]),
        ("at 2 pm on 5 March 2024", ["2024-03-05T14:00:00"]),
        ("Date: 5 May 2024\nRoom 4\nFrom 9:00 to 10:00", ["2024-05-05T10:00:00", "2024-05-05T09:00:00"]),
        ("2024-03-05 09:00 2024-03-06 10:00", ["2024-03-05T09:00:00", "2024-03-06T10:00:00"]),
        ("09:00 2024-03-05 10:00 2024-03-06", ["2024-03-05T09:00:00", "2024-03-06T10:00:00"]),
        ("Thu Jun 13 04:10:55 UTC 2024", ["2024-06-13T04:10:55+00:00"]),
        ("5 March 2024", []),
    ],
)
def test_a_time_goes_with_its_date(text, expected):
    assert [value.isoformat() for each in readings(text, "datetime") for value in each.values] == expected


@pytest.mark.parametrize("locale", LOCALES)
def test_what_cldr_writes_is_read_back(locale):
    def values(text, kind):
        return [reading.values for reading in readings(f"x {text} x", kind, locale)]

    rng = random.Random(locale)
    for month in range(1, 13):
        day = date(rng.randrange(1990, 2040), month, rng.randint(1, 28))
        clock = time(2 * month - rng.randint(1, 2), rng.randrange(60))
        for width in ("short", "medium", "long", "full"):
            assert values(text := format_date(day, width, locale), "date") == [(day,)], text
        for width in ("short", "medium"):
            assert values(text := format_time(clock, width, locale=locale), "time") == [(clock,)], text
        number = Decimal(rng.randrange(-(10**month), 10**month)) / 100
        for text in (
            format_decimal(number, locale=locale, numbering_system="default"),
            format_currency(abs(number), "EUR", locale=locale).replace("\xa0", " "),
        ):
            assert (abs(number) if "€" in text or "EUR" in text else number,) in values(text, "number"), text


@pytest.mark.parametrize("seed", range(4))
def test_any_text_gives_places_in_order(seed):
    rng = random.Random(seed)
    pieces = [*"0123456789" * 3, *" .,:/-+'()eTZh年月日٫\xa0\u200f\u0301\ud800İß", "May", "pm", "2024", "UTC"]
    text = "".join(rng.choices(pieces, k=20_000))
    for kind in ("number", "date", "time", "datetime"):
        found = readings(text, kind)
        assert found == sorted(found, key=lambda reading: reading.start)
        assert all(values and 0 <= start < end <= len(text) for start, end, values in found)


@pytest.mark.parametrize("locale", ["xx_YY", "", "../en", "german"])
def test_an_unknown_locale_is_refused(locale):
    with pytest.raises(OptionError, match="no locale"):
        readings("1", "number", locale)


def test_babel_is_loaded_only_when_a_text_needs_it():
    code = "import sys, structgen.readings; assert 'babel' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
