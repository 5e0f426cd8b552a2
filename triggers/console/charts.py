"""Verdicts over time, from the hourly tallies."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, QuerySet, Sum
from django.utils import timezone

from fluxo.console.markup import tone
from fluxo.core.models import Change
from fluxo.db import history
from triggers.models import Event, Tally, Verdict

_EVENTS_COUNTED = 20_000


@dataclass
class Bar:
    hour: datetime
    counts: list[tuple[str, int]]
    parts: list[tuple[str, float]]  # a tone, and its height in percent


class Chart:
    def __init__(self, rows: Iterable[tuple[datetime, str, int]], hours: int) -> None:
        by_hour = {_first_hour(hours) + timedelta(hours=n): Counter[str]() for n in range(hours)}
        for hour, verdict, count in rows:
            by_hour.get(hour, Counter())[verdict] += count
        self.hours, self.highest = hours, max(counts.total() for counts in by_hour.values())
        self.totals = sum(by_hour.values(), Counter[str]()).most_common()
        self.bars = [Bar(hour, counts.most_common(), self._parts(counts)) for hour, counts in by_hour.items()]

    def _parts(self, counts: Counter[str]) -> list[tuple[str, float]]:
        return [(tone(each), 100 * counts[each] / self.highest) for each in Verdict.values if counts[each]]

    @property
    def words(self) -> str:
        told = ", ".join(f"{count:,} {verdict}" for verdict, count in self.totals)
        return f"Last {self.hours} hours: {told or 'no events'}"


def _first_hour(hours: int) -> datetime:
    return timezone.now().replace(minute=0, second=0, microsecond=0) - timedelta(hours=hours - 1)


def _recent(hours: int) -> QuerySet[Tally]:
    return Tally.objects.filter(hour__gte=_first_hour(hours))


def chart_of(organization_id: int, hours: int) -> Chart:
    tallies = _recent(hours).filter(trigger__organization=organization_id)
    return Chart(tallies.values_list("hour", "verdict").annotate(Sum("count")), hours)


def charts_by_trigger(trigger_ids: list[int], hours: int = 24) -> dict[int, Chart]:
    rows = defaultdict(list)
    tallies = _recent(hours).filter(trigger__in=trigger_ids).values_list("trigger", "hour", "verdict")
    for trigger, hour, verdict, count in tallies.annotate(Sum("count")):
        rows[trigger].append((hour, verdict, count))
    return {trigger: Chart(rows[trigger], hours) for trigger in trigger_ids}


def starts_by_route(trigger_id: int, change: Change) -> tuple[dict[int, int], datetime]:
    """Count the runs per route that were decided since a change, and say from when the count is.

    It reads the newest events, since the hourly tallies would mix in runs of the routes as they were before.
    """
    since = max(change.at, history.kept_since())
    events = history.between(Event.objects.filter(trigger=trigger_id), since, None)
    newest = Event.objects.filter(trigger=trigger_id).order_by("-key").values_list("key", flat=True)
    for key in newest[_EVENTS_COUNTED : _EVENTS_COUNTED + 1]:
        events = events.filter(key__gt=key)
        since = max(since, Event.objects.values_list("created_at", flat=True).get(key=key))
    started = events.filter(verdict=Verdict.STARTED, revision__gte=change.pk)
    return dict(started.values_list("route").annotate(Count("key"))), since
