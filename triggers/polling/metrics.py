from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.db.models import Count
from prometheus_client.core import GaugeMetricFamily, Metric, SummaryMetricFamily

from fluxo.core.models import Job
from fluxo.work import queues
from triggers.models import Trigger, TriggerRun, TriggerState
from triggers.monitoring import metrics
from triggers.polling import requests
from triggers.polling.kind import PollingKind
from triggers.polling.memory import Memory
from triggers.polling.models import Waiting
from triggers.spec.kinds import kinds

_LABELS = "organization trigger"


def _polls(organizations: metrics.Organizations) -> Iterator[Metric]:
    polling = [kind.name for kind in kinds if isinstance(kind, PollingKind)]
    own: dict[str, Any] = {"trigger__organization__in": organizations, "trigger__removed_at": None}
    states = TriggerState.objects.filter(trigger__kind__in=polling, **own).values_list(
        *metrics.BY_TRIGGER, "data"
    )
    memories = [(labels, Memory.in_data(data)) for *labels, data in states]
    times = SummaryMetricFamily("fluxo_look_seconds", "How long polls took.", labels=_LABELS.split())
    for labels, memory in memories:
        times.add_metric(labels, memory.looks, memory.milliseconds / 1000)
    yield times
    failures = ((*labels, memory.failures) for labels, memory in memories)
    yield metrics.family(GaugeMetricFamily, "look_failures", "Failed polls in a row.", _LABELS, failures)
    waiting = Waiting.objects.filter(**own).values_list(*metrics.BY_TRIGGER).annotate(Count("pk"))
    yield metrics.family(
        GaugeMetricFamily, "waiting_items", "Items found and not fired yet.", _LABELS, waiting
    )


def _backlog(organizations: metrics.Organizations) -> Iterator[tuple[str, int, datetime | None]]:
    own = Trigger.objects.filter(organization__in=organizations).values("pk")
    unclaimed = Job.objects.filter(handler=requests.HANDLER, ready=True, group__in=own)
    if oldest := unclaimed.order_by("key").first():
        asked = TriggerRun.objects.filter(key=oldest.payload["trigger_run"]).values_list(
            "created_at", flat=True
        )
        yield queues.POLLS, unclaimed.count(), asked.first()


metrics.collectors.append(_polls)
metrics.backlogs.append(_backlog)
