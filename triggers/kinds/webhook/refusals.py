"""Refused calls are counted by the minute, and only the first of each minute are stored."""

import time
from collections import Counter as Tally
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet, Sum
from django.db.models.functions import Right

from fluxo.core.definitions import cache
from fluxo.core.models import Counter
from fluxo.db import history
from fluxo.work import counters, periodic

STORED_A_MINUTE = 60
_PREFIX, _DIGITS = "refused:", 10


def _minute(seconds: float) -> str:
    return f"{int(seconds // 60):0{_DIGITS}}"


def _name(trigger_id: int) -> str:
    return f"{_PREFIX}{trigger_id}:{_minute(time.time())}"


def count(trigger_ids: list[int]) -> list[bool]:
    """Count a refused call for each of these triggers, and say of each whether it may be stored."""
    names = [_name(trigger_id) for trigger_id in trigger_ids]
    numbers = _numbers(names) if names else []
    for trigger_id, name, number in zip(trigger_ids, names, numbers, strict=True):
        if number >= STORED_A_MINUTE:
            cache.entries()[_PREFIX, trigger_id] = name
    return [number <= STORED_A_MINUTE for number in numbers]


@transaction.atomic
def _numbers(names: list[str]) -> list[int]:
    """Return each call's number within its minute, over all processes."""
    last = Tally(names)
    for name, calls in sorted(last.items()):
        counters.bump(name, calls)
        last[name] = counters.read(name) - calls
    numbers = []
    for name in names:
        last[name] += 1
        numbers.append(last[name])
    return numbers


def are_at_limit(trigger_id: int) -> bool:
    """Say whether refused calls are past the limit, as far as this process knows. It costs no query."""
    full = cache.entries().get((_PREFIX, trigger_id))
    return full is not None and full == _name(trigger_id)


def _minutes(prefix: str) -> QuerySet[Any]:
    return Counter.objects.filter(name__startswith=prefix).alias(minute=Right("name", _DIGITS))


def not_stored(trigger_id: int, since: datetime, until: datetime) -> int:
    span = {"minute__range": (_minute(since.timestamp()), _minute(until.timestamp()))}
    over = _minutes(f"{_PREFIX}{trigger_id}:").filter(value__gt=STORED_A_MINUTE, **span)
    return int(over.aggregate(calls=Sum(F("value") - STORED_A_MINUTE))["calls"] or 0)


@periodic.prune.add
def prune_counts() -> None:
    periodic.delete_in_batches(_minutes(_PREFIX).filter(minute__lt=_minute(history.kept_since().timestamp())))
