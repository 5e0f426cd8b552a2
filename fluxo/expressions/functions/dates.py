"""Functions on dates and times."""

import calendar
import math
import re
from datetime import UTC, date, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

from fluxo.expressions.errors import MismatchError
from fluxo.expressions.evaluation import Evaluation
from fluxo.expressions.functions.registry import function
from fluxo.expressions.values import as_moment, as_number, as_text, need_moment, need_number

_DATE_ALONE = len("2027-03-28")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ISO_BASIC = re.compile(r"\d{8}(T.+)?", re.ASCII)
# The library skips what it does not know, such as PM or an unknown zone, and would give a wrong time.
_RFC_822 = re.compile(
    r"([a-z]{3,9},? +)?\d\d?[ -]+[a-z]{3,9}[ -]+\d{2,4} +\d\d?:\d\d(:\d\d)?"
    r"(?P<zone> +([+-]\d{4}|UTC?|GMT|Z|[ECMP][SD]T)( +\(.*\))?)?",
    re.ASCII | re.IGNORECASE,
)
_DURATION = re.compile(r"([+-]?)((?:\d{1,12} ?[smhd] ?){1,4})", re.ASCII)
_WIDTH = re.compile(r"%[-_0^#]?(\d+)", re.ASCII)  # the C library pads to it
_LONGEST_CODE = 24  # characters, of %c
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _read_date(value: Any) -> Any:
    """A date or time for the spellings that only `date` reads. Any other value comes back as it is."""
    text = value.strip() if isinstance(value, str) else ""
    if _ISO_BASIC.fullmatch(text):
        return datetime.fromisoformat(text) if "T" in text else date.fromisoformat(text)
    if (seconds := as_number(value)) is not None:
        return _EPOCH + timedelta(seconds=float(seconds))
    if found := _RFC_822.fullmatch(text):
        moment = parsedate_to_datetime(text)
        return moment.replace(tzinfo=UTC) if found["zone"] and not moment.tzinfo else moment
    return value


@function()
def date_(run: Evaluation, value: Any) -> date | None:
    if value is None or value == "":
        return None
    try:
        read = _read_date(value)
    except (ValueError, OverflowError):
        read = None
    if (moment := as_moment(read, run.zone)) is None:
        raise MismatchError("{} is not a date in ISO 8601, RFC 822 or Unix seconds", value)
    return moment.date() if len(as_text(read).strip()) == _DATE_ALONE else moment


@function()
def add_time(run: Evaluation, when: Any, duration: Any) -> datetime | None:
    if when is None or duration is None:
        return None
    if not (found := _DURATION.fullmatch(as_text(duration).strip())):
        raise MismatchError("{} is not a duration such as 30s, 90m, -2h or 7d", duration)
    seconds = sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"(\d+) ?(\w)", found[2]))
    # In UTC, since Python would move the wall clock, which jumps when summer time starts or ends.
    start = need_moment(when, run.zone).astimezone(UTC)
    return (start + timedelta(seconds=-seconds if found[1] == "-" else seconds)).astimezone(run.zone)


@function()
def now(run: Evaluation) -> datetime:
    return run.scope.now.astimezone(run.zone)


@function()
def add_days(run: Evaluation, when: Any, days: Any) -> date | None:
    if when is None or days is None:
        return None
    count = need_number(days)
    moved = need_moment(when, run.zone) + timedelta(days=float(count))
    stays_a_date = len(as_text(when).strip()) == _DATE_ALONE and count == count.to_integral_value()
    return moved.date() if stays_a_date else moved


@function()
def format_date(run: Evaluation, when: Any, pattern: Any = "%Y-%m-%d") -> str | None:
    if when is None:
        return None
    pattern = as_text(pattern)
    run.make(pattern.count("%") * _LONGEST_CODE + sum(map(int, _WIDTH.findall(pattern))))
    return need_moment(when, run.zone).strftime(pattern)


@function()
def is_anniversary(run: Evaluation, when: Any) -> bool:
    if when is None:
        return False
    then, today = need_moment(when, run.zone), run.scope.now.astimezone(run.zone)
    if (then.month, then.day) == (2, 29) and not calendar.isleap(today.year):
        return (today.month, today.day) == (2, 28)
    return (then.month, then.day) == (today.month, today.day)


def _whole_days(start: datetime, end: datetime) -> int:
    # Halves go up, as JavaScript's Math.round has it.
    return math.floor((end.astimezone(UTC) - start.astimezone(UTC)) / timedelta(days=1) + 0.5)


@function()
def days_since(run: Evaluation, when: Any) -> int | None:
    return None if when is None else _whole_days(need_moment(when, run.zone), run.scope.now)


@function()
def days_until(run: Evaluation, when: Any) -> int | None:
    return None if when is None else _whole_days(run.scope.now, need_moment(when, run.zone))
