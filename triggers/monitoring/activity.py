"""Runs, failures and waiting work per hour. They are counted once a minute, so that a run costs no further write."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, QuerySet
from django.utils import timezone

from fluxo.core.models import Counter, Organization
from fluxo.db import history
from fluxo.db.keys import first_key_at
from fluxo.work import counters, periodic
from runs.models import Run, Status
from triggers.models import Activity, Hold

HOUR = timedelta(hours=1)
_COUNTED_UNTIL = "activity"
_EVERY = timedelta(minutes=1)
_COMMIT_SLACK = timedelta(seconds=10)
_FIRST_LOOK_BACK = timedelta(hours=48)
_SECONDS_PER_SWEEP = 0.5
_LONGEST_TAIL = timedelta(minutes=5)
_WAITING_COUNTED_LIVE = 10_000


def hour_of(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def _counted_until() -> datetime:
    return datetime.fromtimestamp(counters.read(_COUNTED_UNTIL), UTC)


def _started(since: datetime, until: datetime) -> QuerySet[Run]:
    return Run.objects.filter(key__gte=first_key_at(since), key__lt=first_key_at(until))


def _failed(since: datetime, until: datetime) -> QuerySet[Run]:
    return Run.objects.filter(status=Status.FAILED, finished_at__gte=since, finished_at__lt=until)


def _by_organization(rows: QuerySet[Any]) -> dict[int, int]:
    return dict(rows.values_list("organization").annotate(count=Count("*")).order_by())


@periodic.sweep.add
def count_activity() -> None:
    """After a downtime it catches up an hour at a time. If the clock is set back, it waits."""
    end, deadline = (
        (timezone.now() - _COMMIT_SLACK).replace(microsecond=0),
        time.monotonic() + _SECONDS_PER_SWEEP,
    )
    while end - (seen := _counted_until()) >= _EVERY and time.monotonic() < deadline:
        since = max(seen, end - _FIRST_LOOK_BACK)
        until = min(end, hour_of(since) + HOUR)
        _count(seen, since, until, is_now=end - until < _EVERY)


def _count(seen: datetime, since: datetime, until: datetime, *, is_now: bool) -> None:
    started = _by_organization(_started(since, until))
    failed = _by_organization(
        _failed(since, until).filter(organization__in=Organization.objects.values("pk"))
    )
    unfinished = (
        _by_organization(Run.objects.filter(pk__in=Run.objects.filter(finished_at=None))) if is_now else {}
    )
    held = _by_organization(Hold.objects.all()) if is_now else {}
    with transaction.atomic():
        Counter.objects.get_or_create(name=_COUNTED_UNTIL)
        mark = Counter.objects.filter(name=_COUNTED_UNTIL, value=int(seen.timestamp()))
        if not mark.update(value=int(until.timestamp())):
            return  # another worker has counted this
        for organization in {*started, *failed, *unfinished, *held}:
            row, _ = Activity.objects.get_or_create(organization_id=organization, hour=hour_of(since))
            row.started += started.get(organization, 0)
            row.failed += failed.get(organization, 0)
            row.waiting = max(row.waiting, unfinished.get(organization, 0) + held.get(organization, 0))
            row.save()


def since(organization_id: int, start: datetime) -> Iterator[Activity]:
    """Yield the stored hours, and then one more row for what has not been counted yet."""
    yield from Activity.objects.filter(organization=organization_id, hour__gte=start)
    now, own = timezone.now(), {"organization": organization_id}
    tail = max(_counted_until(), now - _LONGEST_TAIL), now + _COMMIT_SLACK
    waiting = (
        Run.objects.unfinished(organization_id),
        Hold.objects.filter(trigger__organization=organization_id),
    )
    yield Activity(
        hour=hour_of(now),
        started=_started(*tail).filter(**own).count(),
        failed=_failed(*tail).filter(**own).count(),
        waiting=sum(rows.values("pk")[:_WAITING_COUNTED_LIVE].count() for rows in waiting),
    )


@periodic.prune.add
def prune_activity() -> None:
    periodic.delete_in_batches(Activity.objects.filter(hour__lt=history.kept_since()))
