"""How a trigger is doing, in one word."""

from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.utils import timezone

from triggers.models import Alarm, AlarmKind, Event, Trigger

HEALTHS = ("ok", "failing", "silent", "waiting", "disabled")


def with_health(triggers: QuerySet[Trigger]) -> QuerySet[Any]:
    """Adds what `health_of` reads, so that a list needs no query per trigger."""
    last_event = Event.objects.filter(trigger=OuterRef("pk")).order_by("-key").values("created_at")[:1]
    failing = Alarm.objects.filter(
        trigger=OuterRef("pk"),
        ended_at=None,
        kind__in=[AlarmKind.FAILING, AlarmKind.RUNS_FAILING, AlarmKind.OVERDUE],
    )
    loaded = triggers.select_related("state").defer("state__data")
    return loaded.annotate(last_event_at=Subquery(last_event), has_failure_alarm=Exists(failing))


def last_heard(trigger: Any) -> datetime | None:
    return max(filter(None, (trigger.last_event_at, trigger.state.heard_at)), default=None)


def is_silent(trigger: Any) -> bool:
    heard = trigger.expect_every and last_heard(trigger)
    return bool(heard and timezone.now() - heard > trigger.expect_every)


def health_of(trigger: Any) -> str:
    if not trigger.enabled:
        return "disabled"
    if trigger.state.waiting_for:
        return "waiting"
    if trigger.state.error or trigger.has_failure_alarm:
        return "failing"
    return "silent" if is_silent(trigger) else "ok"
