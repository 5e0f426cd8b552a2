"""Verdicts over time, from the hourly tallies."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import Count, QuerySet, Sum
from django.utils import timezone
from django.utils.html import escape
from django.utils.safestring import mark_safe

from fluxo.console.markup import tone
from fluxo.core.models import Change
from fluxo.db import history
from triggers.models import Event, Tally, Verdict

_EVENTS_COUNTED = 20_000
_VERDICTS = Verdict.values


class Chart:
    def __init__(self, rows: Iterable[tuple[datetime, str, int]], hours: int) -> None:
        self._by_hour: dict[datetime, Counter[str]] = defaultdict(Counter)
        totals = Counter[str]()
        for hour, verdict, count in rows:
            self._by_hour[hour][verdict] += count
            totals[verdict] += count
        self.hours, self.totals = hours, totals.most_common()
        self.highest = max((counts.total() for counts in self._by_hour.values()), default=0)

    @property
    def bars(self) -> str:
        """Return safe HTML, since a template would take too long for the 1,200 bars of a list of triggers."""
        first, zone = _first_hour(self.hours), timezone.get_current_timezone()
        hours = (first + timedelta(hours=n) for n in range(self.hours))
        return mark_safe("".join(self._bar(hour.astimezone(zone), self._by_hour.get(hour)) for hour in hours))

    def _bar(self, hour: datetime, counts: Counter[str] | None) -> str:
        if not counts:
            return "<span></span>"
        title = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        parts = "".join(
            f'<i class="fx-{tone(each)}" style="height: {100 * counts[each] / self.highest:.1f}%"></i>'
            for each in _VERDICTS
            if each in counts
        )
        return f'<span title="{hour:%a %H:%M}, {escape(title)}">{parts}</span>'

    @property
    def words(self) -> str:
        told = ", ".join(f"{count:,} {verdict}" for verdict, count in self.totals)
        return f"Last {self.hours} hours: {told or 'no events'}"


def _first_hour(hours: int) -> datetime:
    return timezone.now().replace(minute=0, second=0, microsecond=0) - timedelta(hours=hours - 1)


def _recent(hours: int) -> QuerySet[Tally]:
    return Tally.objects.filter(hour__range=(_first_hour(hours), timezone.now()), count__gt=0)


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
