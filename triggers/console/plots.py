"""The overview's plots of runs, failures and waiting work."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta

from django.utils import timezone

from triggers.models import Activity
from triggers.monitoring import activity

_HOURS, _DAYS = 48, 30


@dataclass
class Plot:
    title: str
    tone: str
    values: dict[str, int]  # by period, oldest first
    is_level: bool = False  # how much there was at once, which cannot be added up

    @property
    def highest(self) -> int:
        return max(self.values.values())

    @property
    def figure(self) -> int:
        return self.highest if self.is_level else sum(self.values.values())

    @property
    def bars(self) -> list[tuple[str, int, float]]:
        """Return each period with its value, and its height in percent."""
        highest = self.highest or 1
        return [(period, value, round(100 * value / highest, 1)) for period, value in self.values.items()]

    @property
    def words(self) -> str:
        if not self.highest:
            return f"{self.title}: none"
        return (
            f"{self.title}: highest on {max(self.values, key=self.values.__getitem__)}, with {self.highest:,}"
        )


class Plots:
    def __init__(self, organization_id: int, *, by_day: bool) -> None:
        self.by_day, self.unit = by_day, "day" if by_day else "hour"
        starts = _days() if by_day else _hours()
        self.rows = {self._period(start): Activity() for start in starts}
        for hour in activity.since(organization_id, starts[0]):
            row = self.rows.get(self._period(hour.hour), Activity())
            row.started, row.failed = row.started + hour.started, row.failed + hour.failed
            row.waiting = max(row.waiting, hour.waiting)
        self.first = next(iter(self.rows))
        self.plots = [
            Plot("Runs started", "good", self._column("started")),
            Plot("Runs failed", "bad", self._column("failed")),
            Plot("Most runs waiting", "info", self._column("waiting"), is_level=True),
        ]

    def _period(self, moment: datetime) -> str:
        return timezone.localtime(moment).strftime("%a %d %b" if self.by_day else "%a %d %b %H:%M")

    def _column(self, name: str) -> dict[str, int]:
        return {period: getattr(row, name) for period, row in self.rows.items()}


def _hours() -> list[datetime]:
    return [activity.hour_of(timezone.now()) - timedelta(hours=n) for n in reversed(range(_HOURS))]


def _days() -> list[datetime]:
    days = (timezone.localdate() - timedelta(days=n) for n in reversed(range(_DAYS)))
    return [datetime.combine(day, time(), timezone.get_current_timezone()) for day in days]
