"""Pruning, the watch on dead letters, and metrics for contacts."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from celery.signals import worker_init
from django.conf import settings
from django.db.models import Count, Min
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily, Metric

from fluxo.core.models import Job, Organization
from fluxo.db import history
from fluxo.work import periodic
from triggers.contacts.models import (
    SCHEDULE_QUEUE,
    ContactEvent,
    DeadLetter,
    Import,
    ImportPart,
    ImportStatus,
    Pending,
)
from triggers.models import AlarmKind, Trigger, TriggerRun, TriggerRunStatus
from triggers.monitoring import conditions, metrics

_FILES_KEPT = timedelta(days=1)


@periodic.prune.add
def prune_contact_history() -> None:
    cutoff = history.kept_since()
    old = ContactEvent.objects.filter(created_at__lt=cutoff).order_by("pk")
    # Ids rise with time, so the first row that stays bounds the search, and no index on the time is needed.
    if first_kept := ContactEvent.objects.filter(created_at__gte=cutoff).order_by("pk").first():
        old = old.filter(pk__lt=first_kept.pk)
    periodic.delete_in_batches(old)


@periodic.prune.add
def prune_imports() -> None:
    idle = Import.objects.exclude(status__in=[ImportStatus.WAITING, ImportStatus.RUNNING])
    stale = idle.filter(created_at__lt=timezone.now() - _FILES_KEPT)
    periodic.delete_in_batches(ImportPart.objects.filter(owner__in=stale))
    periodic.delete_in_batches(Import.objects.filter(created_at__lt=history.kept_since()))


@worker_init.connect
def _check_messages(sender: Any, **_: Any) -> None:
    if settings.REDIS_URL:
        sender.app.conf.broker_transport = "triggers.contacts.broker:Transport"


def _dead_letters() -> Iterator[conditions.Condition]:
    counts = dict(DeadLetter.objects.values_list("organization").annotate(Count("pk")))
    if unowned := counts.pop(None, 0):  # the first organization stands in for the installation
        first = Organization.objects.aggregate(first=Min("pk"))["first"]
        counts |= {first: counts.get(first, 0) + unowned} if first else {}
    for organization, count in counts.items():
        message = f"{count} dead letter{' waits' if count == 1 else 's wait'} to be retried or dropped."
        yield conditions.Condition(organization, None, AlarmKind.DEAD_LETTERS, message)


def _backlog(organizations: metrics.Organizations) -> Iterator[tuple[str, int, datetime | None]]:
    pending = Pending.objects.filter(channel__organization__in=organizations)
    yield from pending.values_list("queue").annotate(Count("pk"), Min("created_at"))
    own = Trigger.objects.filter(organization__in=organizations).values("pk")
    passes = Job.objects.filter(queue=SCHEDULE_QUEUE, group__in=own).values_list("payload", flat=True)
    waiting = TriggerRun.objects.filter(
        key__in=[payload["trigger_run"] for payload in passes], status=TriggerRunStatus.WAITING
    ).aggregate(count=Count("pk"), oldest=Min("created_at"))
    yield SCHEDULE_QUEUE, waiting["count"], waiting["oldest"]


def _dead_letter_metric(organizations: metrics.Organizations) -> Iterator[Metric]:
    counts = DeadLetter.objects.filter(organization__in=organizations).values_list("organization__slug")
    yield metrics.family(
        GaugeMetricFamily, "dead_letters", "Dead letters.", "organization", counts.annotate(Count("pk"))
    )


conditions.finders.append(_dead_letters)
metrics.backlogs.append(_backlog)
metrics.collectors.append(_dead_letter_metric)
