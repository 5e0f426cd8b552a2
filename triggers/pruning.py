"""Removes old history. It leaves the ledger, the limits, and all that a held or unfinished run needs."""

from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Sum
from django.utils import timezone

from fluxo.db import history
from fluxo.db.keys import first_key_at
from fluxo.db.payloads import Payload
from fluxo.work import periodic
from runs.models import Run
from triggers.models import Event, Hold, Outage, Seen, Subject, Tally, TriggerRun, TriggerRunStatus

_QUIET_KEPT = timedelta(days=1)
_SUBJECTS_AT_ONCE = 500
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


@periodic.prune.add
def prune_history() -> None:
    cutoff = history.kept_since()
    old = {"key__lt": first_key_at(cutoff)}
    held, running = Hold.objects.filter(event=OuterRef("key")), Run.objects.filter(key=OuterRef("run"))
    periodic.delete_in_batches(Event.objects.filter(~Exists(held), ~Exists(running), **old))
    ended = TriggerRun.objects.exclude(status__in=[TriggerRunStatus.WAITING, TriggerRunStatus.RUNNING])
    empty = ended.filter(~Exists(Event.objects.filter(trigger_run=OuterRef("key"))))
    periodic.delete_in_batches(empty.filter(**old))
    periodic.delete_in_batches(empty.filter(quiet=True, key__lt=first_key_at(timezone.now() - _QUIET_KEPT)))
    # Events are kept for their runs and holds, and trigger runs go with their events, so events alone decide.
    items, parents = (
        Event.objects.filter(**{column: OuterRef("key")}) for column in ("key", "parent_payload")
    )
    periodic.delete_in_batches(Payload.objects.filter(~Exists(items), ~Exists(parents), **old))
    periodic.delete_in_batches(Outage.objects.filter(ended__lt=cutoff))


@periodic.prune.add
def forget_expired_ids() -> None:
    periodic.delete_in_batches(Seen.objects.filter(forget_at__lt=timezone.now()))


@periodic.prune.add
def forget_empty_subjects() -> None:
    """A row without uses was only a lock, and is made again when it is needed."""
    empty = after = Subject.objects.filter(uses=None, starts=None).order_by("key")
    while keys := list(after.values_list("key", flat=True)[:_SUBJECTS_AT_ONCE]):
        with transaction.atomic():
            free = (
                empty.filter(key__in=keys).select_for_update(skip_locked=True).values_list("key", flat=True)
            )
            Subject.objects.filter(key__in=list(free)).delete()
        after = empty.filter(key__gt=keys[-1])


@periodic.prune.add
def fold_old_tallies() -> None:
    """Merge old hourly tallies into one row per verdict, so that totals never go down."""
    old = Tally.objects.filter(hour__lt=history.kept_since(), hour__gt=LONG_AGO)
    for trigger in list(old.values_list("trigger", flat=True).distinct()):
        with transaction.atomic():
            rows = Tally.objects.filter(trigger=trigger, hour__lt=history.kept_since())
            rows = Tally.objects.filter(pk__in=list(rows.select_for_update().values_list("pk", flat=True)))
            totals = list(rows.values_list("verdict", "route").annotate(Sum("count")))
            rows.delete()
            Tally.objects.bulk_create(
                Tally(trigger_id=trigger, hour=LONG_AGO, verdict=verdict, route=route, shard=0, count=count)
                for verdict, route, count in totals
            )
