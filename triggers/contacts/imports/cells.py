"""Reads cells. Each reader returns one value for each notation under which the text makes sense.

"3,5" has a value under `comma` alone, "1,234" a different one under each, and "12" the same under both.
"""

import calendar
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

Readings = dict[str, Any]

_SPACES = " \u00a0\u202f'\u2019"
_LONGEST = 60
# Full-width forms, as East Asian keyboards type them, and the true minus sign.
_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: ord("-")}
_TO_ASCII |= {0x0E50 + digit: ord("0") + digit for digit in range(10)}  # Thai digits
_ACCOUNTING_MINUS = re.compile(r"\((.+)\)|(.+)-")
_NUMBERS = {
    spelling: re.compile(
        rf"([+-]?)(\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{2,3}})*[{groups}]\d{{3}}|(?={mark}\d))"
        rf"(?:{mark}(\d+))?([eE][+-]?\d{{1,2}})?",
        re.ASCII,
    )
    for spelling, mark, groups in (("point", r"\.", "," + _SPACES), ("comma", ",", "." + _SPACES))
}
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_MONTHS = {
    name.lower(): index % 13 for index, name in enumerate([*calendar.month_name, *calendar.month_abbr])
}
_MONTHS["sept"] = 9
_TIME = re.compile(
    r"(?:T|,? +)(\d\d?):(\d\d)(?::(\d\d)([.,]\d{1,9})?)? ?([AP]M)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?$",
    re.I | re.A,
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]) ?(\d\d?)\2 ?(\d\d?)|(\d{4})(\d\d)(\d\d)", re.A)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})", re.A)
# From 1857 to 2156, and no fraction of a second.
_BUDDHIST_YEAR = re.compile(r"(?<!\d)(?<!:\d\d[.,])2[4-6]\d\d(?=(\d{4})?(?!\d))", re.A)
_BUDDHIST_ERA = 543
_SHORT_YEAR = re.compile(r"\d\d?([-/.])(\d\d?|[a-z]{3})\1\d\d", re.I | re.A)
_IN_WORDS = re.compile(
    r"(?:[a-z]{3,9}, )?(?:(\d\d?)(?:st|nd|rd|th|\.)?[ -]([a-z]+)\.?"
    r"|([a-z]+)\.?[ -](\d\d?)(?:st|nd|rd|th)?),?[ -](\d{4})",
    re.I | re.A,
)


def in_ascii(text: str) -> str:
    return text if text.isascii() else text.translate(_TO_ASCII)


def number(text: str) -> Readings:
    if text.isascii() and text.isdigit():
        return dict.fromkeys(_NUMBERS, int(text))
    readings: Readings = {}
    if negative := _ACCOUNTING_MINUS.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    for spelling, pattern in _NUMBERS.items():
        if found := pattern.fullmatch(text):
            sign, whole, fraction, exponent = found.groups("")
            digits = sign + ("".join(filter(str.isdigit, whole)) or "0")
            readings[spelling] = (
                Decimal(f"{digits}.{fraction}{exponent}") if fraction or exponent else int(digits)
            )
    return readings


def integer(text: str) -> Readings:
    return {spelling: int(value) for spelling, value in number(text).items() if value == int(value)}


def boolean(text: str) -> Readings:
    return {"": _BOOLEANS[word]} if (word := text.lower()) in _BOOLEANS else {}


def _days(text: str) -> dict[str, date]:
    parts: dict[str, tuple[Any, ...]] = {}
    if found := _YEAR_FIRST.fullmatch(text):
        parts = dict.fromkeys(("dmy", "mdy"), found.group(1, 3, 4) if found[1] else found.group(5, 6, 7))
    elif found := _YEAR_LAST.fullmatch(text):
        parts = {"dmy": found.group(4, 3, 1), "mdy": found.group(4, 1, 3)}
    elif (found := _IN_WORDS.fullmatch(text)) and (month := _MONTHS.get((found[2] or found[3]).lower())):
        parts = dict.fromkeys(("dmy", "mdy"), (found[5], month, found[1] or found[4]))
    days = {}
    for spelling, numbers in parts.items():
        with suppress(ValueError):
            days[spelling] = date(*map(int, numbers))
    return days


def _clock(found: re.Match[str]) -> str:
    hour, minute, second, fraction, half, zone = found.groups("")
    hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half and int(hour) <= 12 else int(hour)
    return f"T{hours:02}:{minute}:{second or '00'}{fraction}{'Z' if zone.isalpha() else zone}"


def moment(text: str) -> Readings:
    """Read a time as ISO text. A date without a time stays a date."""
    if not (found := _TIME.search(text)):
        return {spelling: day.isoformat() for spelling, day in _days(text).items()}
    try:
        days = _days(text[: found.start()]).items()
        return {each: datetime.fromisoformat(f"{day}{_clock(found)}").isoformat() for each, day in days}
    except ValueError:
        return {}


def day(text: str) -> Readings:
    """Read a date, ignoring the midnight that spreadsheets add to it."""
    dates = {spelling: value.removesuffix("T00:00:00") for spelling, value in moment(text).items()}
    return {spelling: value for spelling, value in dates.items() if "T" not in value}


def from_buddhist(text: str) -> str:
    """Return a date with its year in the common era, if it has one that fits the Buddhist era."""
    converted, count = _BUDDHIST_YEAR.subn(lambda year: str(int(year[0]) - _BUDDHIST_ERA), in_ascii(text), 1)
    return converted if count else text


def has_short_year(text: str) -> bool:
    return _SHORT_YEAR.fullmatch(text.partition(" ")[0]) is not None


_READERS: dict[str, Callable[[str], Readings]] = {
    name: lru_cache(maxsize=8192)(reader)
    for name, reader in (
        ("Number", number),
        ("Integer", integer),
        ("Boolean", boolean),
        ("Date", day),
        ("DateTime", moment),
    )
}


def read(type_name: str, text: str) -> Readings:
    return _READERS[type_name](in_ascii(text)) if len(text) <= _LONGEST else {}
