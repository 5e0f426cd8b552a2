"""What is wrong right now."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from fluxo.db.keys import first_key_at
from fluxo.schema.specs import write_duration
from runs.models import Run, Status
from triggers.models import Alarm, AlarmKind, Event, Tally, Trigger, TriggerState
from triggers.monitoring import health
from triggers.pipeline import plan_of
from triggers.pipeline.decisions import FAILURES

IN_A_ROW = 3
_OVERDUE_AFTER = timedelta(minutes=1)
_RECENT = timedelta(hours=2)


@dataclass(frozen=True)
class Condition:
    organization_id: int
    trigger_id: int | None
    kind: AlarmKind
    message: str

    @classmethod
    def of(cls, trigger: Trigger, kind: AlarmKind, message: str) -> "Condition":
        return cls(trigger.organization_id, trigger.pk, kind, f"{trigger} {message}")

    @property
    def name(self) -> str:
        return f"{self.organization_id}:{self.trigger_id}:{self.kind.value}"


def _enabled() -> QuerySet[Trigger]:
    return Trigger.objects.filter(enabled=True)


def _silent() -> Iterator[Condition]:
    for trigger in health.with_health(_enabled().filter(expect_every__isnull=False)):
        if (heard := health.last_heard(trigger)) != trigger.state.heard_at:
            TriggerState.objects.filter(pk=trigger.pk, heard_at=trigger.state.heard_at).update(heard_at=heard)
        if heard and health.is_silent(trigger):
            expected, since = write_duration(trigger.expect_every), plan_of(trigger.pk).clock(heard)
            yield Condition.of(
                trigger, AlarmKind.SILENT, f"expects an event every {expected}, and had none since {since}."
            )


def _stuck() -> Iterator[Condition]:
    late = timezone.now() - _OVERDUE_AFTER
    troubled = ~Q(state__error="") | ~Q(state__waiting_for="") | Q(state__next_fire_at__lt=late)
    for trigger in _enabled().filter(troubled, state__isnull=False).select_related("state"):
        state = trigger.state
        if state.error:
            yield Condition.of(trigger, AlarmKind.FAILING, f"is failing: {state.error}")
        if state.waiting_for:
            yield Condition.of(trigger, AlarmKind.WAITING, f"is waiting: {state.waiting_for}")
        if state.next_fire_at and state.next_fire_at < late:
            due = plan_of(trigger.pk).clock(state.next_fire_at)
            yield Condition.of(trigger, AlarmKind.OVERDUE, f"was due at {due}, and has not fired.")


def _suspects(kind: AlarmKind, recent: QuerySet[Run, int] | QuerySet[Tally, int]) -> QuerySet[Trigger]:
    """Return the triggers with a recent failure or with this alarm open. Only those are worth a query each."""
    alarmed = Alarm.objects.filter(kind=kind, open_as__isnull=False).values_list("trigger", flat=True)
    return _enabled().filter(pk__in={*recent.distinct(), *alarmed})


def _events_failing() -> Iterator[Condition]:
    recent = Tally.objects.filter(verdict__in=FAILURES, hour__gte=timezone.now() - _RECENT)
    for trigger in _suspects(AlarmKind.FAILING, recent.values_list("trigger", flat=True)):
        last = (
            Event.objects.filter(trigger=trigger).order_by("-key").values_list("verdict", "reason")[:IN_A_ROW]
        )
        if [verdict in FAILURES for verdict, _ in last] == [True] * IN_A_ROW:
            yield Condition.of(
                trigger, AlarmKind.FAILING, f"is failing: its last {IN_A_ROW} events did. {last[0][1]}"
            )


def _runs_failing() -> Iterator[Condition]:
    # A run can retry for days before it fails, so its key may be old.
    recent = Run.objects.filter(
        error__isnull=False, key__gte=first_key_at(timezone.now(), -timedelta(days=8))
    )
    for trigger in _suspects(AlarmKind.RUNS_FAILING, recent.values_list("group", flat=True)):
        own = Run.objects.filter(group=trigger.pk, parent_run=None).order_by("-key")
        ended = own.filter(status__in=[Status.FAILED, Status.SUCCEEDED])
        errors = list(ended.values_list("error", flat=True)[:IN_A_ROW])
        if len(errors) == IN_A_ROW and all(errors):
            message = (
                f"has runs that keep failing, the last at step {errors[0]['step']}: {errors[0]['message']}"
            )
            yield Condition.of(trigger, AlarmKind.RUNS_FAILING, message)


def _runs_retrying() -> Iterator[Condition]:
    counts = dict(Run.objects.filter(retrying=True).values_list("group").annotate(Count("group")))
    for trigger in _enabled().filter(
        pk__in=[pk for pk, count in counts.items() if count >= health.MANY_RETRYING]
    ):
        message = f"has {counts[trigger.pk]:,} runs that are backing off after failures."
        yield Condition.of(trigger, AlarmKind.RUNS_RETRYING, message)


def _calls_failing() -> Iterator[Condition]:
    reasons = health.refusing_calls()
    for trigger in _enabled().filter(pk__in=list(reasons)):
        yield Condition.of(trigger, AlarmKind.FAILING, f"is failing: {reasons[trigger.pk]}")


finders: list[Callable[[], Iterator[Condition]]] = [
    _silent,
    _stuck,
    _calls_failing,
    _events_failing,
    _runs_failing,
    _runs_retrying,
]


def current() -> dict[str, Condition]:
    return {condition.name: condition for find in reversed(finders) for condition in find()}
