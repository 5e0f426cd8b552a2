"""How a trigger is doing, in one word."""

from datetime import datetime
from typing import Any

from django.db.models import Count, Exists, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from fluxo.core.definitions import cache
from fluxo.db import history
from runs.models import Run, Workflow
from triggers.models import Alarm, AlarmKind, Event, Route, Trigger
from triggers.spec.kinds import kinds

HEALTHS = ("ok", "failing", "silent", "waiting", "disabled")
MANY_RETRYING = 100


def with_health(triggers: QuerySet[Trigger]) -> QuerySet[Any]:
    """Adds what `health_of` reads, so that a list needs no query per trigger."""
    last_event = Event.objects.filter(trigger=OuterRef("pk")).order_by("-key").values("created_at")[:1]
    failing = Alarm.objects.filter(
        trigger=OuterRef("pk"),
        ended_at=None,
        kind__in=[AlarmKind.FAILING, AlarmKind.RUNS_FAILING, AlarmKind.OVERDUE],
    )
    loaded = triggers.select_related("state").defer("state__data")
    last_of_many = _retrying().values("group")[MANY_RETRYING - 1 : MANY_RETRYING]  # a list must not count
    return loaded.annotate(
        last_event_at=Subquery(last_event),
        has_failure_alarm=Exists(failing),
        has_many_retrying=Exists(last_of_many),
    )


def _retrying() -> QuerySet[Run]:
    return Run.objects.filter(group=OuterRef("pk"), retrying=True)


def with_retrying_runs(triggers: QuerySet[Trigger]) -> QuerySet[Any]:
    """Add `retrying_runs`, the number of each trigger's runs that are backing off."""
    counts = _retrying().values("group").annotate(count=Count("*")).values("count")
    return triggers.annotate(retrying_runs=Coalesce(Subquery(counts), 0))


def refusing_calls() -> dict[int, str]:
    """Say, by trigger, why its senders get errors: a route leads to a workflow that is not active."""

    def load() -> dict[int, str]:
        needy = [kind.name for kind in kinds if kind.needs_active_workflow]
        # `active` is only stored when it is false, so the text finds the few workflows that are worth reading.
        candidates = history.containing(
            Workflow.objects.filter(removed_at=None), "active", data=("definition",)
        )
        routes = Route.objects.filter(workflow__in=candidates, trigger__kind__in=needy, trigger__enabled=True)
        return {
            route.trigger_id: f"Its calls fail, since the workflow {route.workflow.slug} is not active."
            for route in routes.select_related("workflow")
            if not route.workflow.active
        }

    return cache.cached(refusing_calls, load)


def problem_of(trigger: Any) -> str:
    """Say why a trigger from `with_health` is failing right now, or return an empty text."""
    if trigger.has_many_retrying:
        return f"At least {MANY_RETRYING} of its runs are backing off after failures."
    return str(trigger.state.error or refusing_calls().get(trigger.pk, ""))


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
    if problem_of(trigger) or trigger.has_failure_alarm:
        return "failing"
    return "silent" if is_silent(trigger) else "ok"
