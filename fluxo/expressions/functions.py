"""The functions that an expression can call. Each takes the scope first."""

import calendar
import hashlib
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

import re2

from fluxo.expressions.errors import EvaluationError
from fluxo.expressions.scope import Scope
from fluxo.expressions.values import MismatchError, as_text, equal, need_moment, need_number, order

_DATE_ALONE = len("2027-03-28")


@dataclass(frozen=True)
class Function:
    call: Callable[..., Any]
    signature: inspect.Signature

    def takes(self, count: int) -> bool:
        try:
            self.signature.bind(*range(count))
        except TypeError:
            return False
        return True

    @property
    def usage(self) -> str:
        return f"{self.call.__name__}({', '.join(self.signature.parameters)})"


FUNCTIONS: dict[str, Function] = {}


def function(call: Callable[..., Any]) -> Callable[..., Any]:
    arguments = list(inspect.signature(call).parameters.values())[1:]
    FUNCTIONS[call.__name__] = Function(call, inspect.Signature(arguments))
    return call


def _folded(value: Any) -> str:
    return as_text(value).casefold()


@function
def contains(scope: Scope, whole: Any, part: Any) -> bool:
    if whole is None or part is None:
        return False
    if isinstance(whole, list | dict):
        return any(_folded(item) == _folded(part) or equal(item, part, scope.zone) for item in whole)
    return _folded(part) in _folded(whole)


@function
def starts_with(scope: Scope, text: Any, start: Any) -> bool:
    return text is not None and start is not None and _folded(text).startswith(_folded(start))


@function
def ends_with(scope: Scope, text: Any, end: Any) -> bool:
    return text is not None and end is not None and _folded(text).endswith(_folded(end))


@lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise MismatchError("{} is not a regular expression that RE2 can read", pattern) from error


@function
def matches(scope: Scope, text: Any, pattern: Any) -> bool:
    if text is None or pattern is None:
        return False
    return compile_pattern(as_text(pattern)).search(as_text(text)) is not None


@function
def between(scope: Scope, value: Any, low: Any, high: Any) -> bool:
    return order(value, low, scope.zone) in (0, 1) and order(value, high, scope.zone) in (-1, 0)


@function
def empty(scope: Scope, value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


@function
def length(scope: Scope, value: Any) -> int:
    return len(value if isinstance(value, list | dict) else as_text(value))


@function
def lower(scope: Scope, text: Any) -> str | None:
    return None if text is None else as_text(text).lower()


@function
def upper(scope: Scope, text: Any) -> str | None:
    return None if text is None else as_text(text).upper()


@function
def coalesce(scope: Scope, first: Any, *others: Any) -> Any:
    return next((value for value in (first, *others) if value is not None), None)


@function
def number(scope: Scope, value: Any) -> Decimal | None:
    return None if value is None or value == "" else need_number(value)


@function
def now(scope: Scope) -> datetime:
    return scope.now.astimezone(scope.zone)


@function
def add_days(scope: Scope, when: Any, days: Any) -> date | None:
    if when is None or days is None:
        return None
    count = need_number(days)
    moved = need_moment(when, scope.zone) + timedelta(days=float(count))
    stays_a_date = len(as_text(when).strip()) == _DATE_ALONE and count == count.to_integral_value()
    return moved.date() if stays_a_date else moved


@function
def format_date(scope: Scope, when: Any, pattern: Any = "%Y-%m-%d") -> str | None:
    return None if when is None else need_moment(when, scope.zone).strftime(as_text(pattern))


@function
def is_anniversary(scope: Scope, when: Any) -> bool:
    if when is None:
        return False
    then, today = need_moment(when, scope.zone), scope.now.astimezone(scope.zone)
    if (then.month, then.day) == (2, 29) and not calendar.isleap(today.year):
        return (today.month, today.day) == (2, 28)
    return (then.month, then.day) == (today.month, today.day)


def _whole_days(start: datetime, end: datetime) -> int:
    # Halves go up, as JavaScript's Math.round has it.
    return math.floor((end.astimezone(UTC) - start.astimezone(UTC)) / timedelta(days=1) + 0.5)


@function
def days_since(scope: Scope, when: Any) -> int | None:
    return None if when is None else _whole_days(need_moment(when, scope.zone), scope.now)


@function
def days_until(scope: Scope, when: Any) -> int | None:
    return None if when is None else _whole_days(scope.now, need_moment(when, scope.zone))


@function
def bucket(scope: Scope, value: Any, test_name: Any) -> int | None:
    if value is None:
        return None
    digest = hashlib.sha256(f"{as_text(test_name)}:{as_text(value)}".encode()).digest()
    return int.from_bytes(digest[:8], "big") % 100


@function
def campaign_link(scope: Scope, name: Any) -> str:
    if scope.campaign_link is None:
        raise EvaluationError("campaign_link needs a contact, and this event has none")
    return scope.campaign_link(as_text(name))
