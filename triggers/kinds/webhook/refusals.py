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
from fluxo.db.group_commit import GroupCommit
from fluxo.work import counters, periodic

STORED_A_MINUTE = 60
_PREFIX, _DIGITS = "refused:", 10


def _minute(seconds: float) -> str:
    return f"{int(seconds // 60):0{_DIGITS}}"


def _name(trigger_id: int) -> str:
    return f"{_PREFIX}{trigger_id}:{_minute(time.time())}"


@transaction.atomic
def _count_all(names: list[str]) -> list[int]:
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


_group_commit = GroupCommit(_count_all)


def count(trigger_id: int) -> bool:
    """Counts a refused call, and says whether it may be stored."""
    number = _group_commit.submit(name := _name(trigger_id))
    if number >= STORED_A_MINUTE:
        cache.entries()[_PREFIX, trigger_id] = name
    return number <= STORED_A_MINUTE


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
