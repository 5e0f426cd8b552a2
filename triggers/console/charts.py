"""Verdicts over time, from the hourly tallies."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import QuerySet, Sum
from django.utils import timezone

from fluxo.console.markup import tone
from triggers.models import Tally, Verdict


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


def starts_by_route(trigger_id: int, since: datetime) -> dict[int, int]:
    hour = since.replace(minute=0, second=0, microsecond=0)
    tallies = Tally.objects.filter(trigger=trigger_id, verdict=Verdict.STARTED, hour__gte=hour)
    return dict(tallies.values_list("route").annotate(Sum("count")))
