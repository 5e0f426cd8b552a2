"""When each step of a run was at work, as bars on one axis."""

from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from django.utils import timezone

from fluxo.console import markup
from runs.console.course import Course, Entry

# The axis has this many slots, so that a loop of any length takes few bars.
_SLOTS = 400
# Where attempts share a slot, the last of these shows.
_TONES = ("", "plain", "good", "info", "warn", "bad")
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def tone_of(outcome: str) -> str:
    return "warn" if outcome == "partly refused" else markup.tone(outcome)


def in_words(took: timedelta) -> str:
    seconds = max(took.total_seconds(), 0)
    if seconds < 60:
        return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
    parts, left = list[str](), int(seconds)
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(parts[:2]).strip()


class Timeline:
    def __init__(self, course: Course) -> None:
        self._course, run = course, course.run
        self.start, self.end = run.created_at, run.finished_at or timezone.now()
        self._slots_per_second = _SLOTS / max((self.end - self.start).total_seconds(), 0.001)
        self.took = in_words(self.end - self.start)

    def took_by(self, step: dict[str, Any]) -> str:
        if step["status"] == "skipped":
            return ""
        return in_words((step["finished_at"] or self.end) - step["started_at"])

    def rows(self) -> list[dict[str, Any]]:
        """Return a row per step that did something, and then one for each retry by hand."""
        rows = []
        for name, step in self._course.steps.items():
            node = self._course.outline.nodes[name]
            if step["status"] != "skipped":
                whole = [(step["started_at"], step["finished_at"], "plain")]
                spans = whole if node.children else list(map(self._span, self._course.by_step[name]))
                row = {"step": name, "depth": len(list(node.and_above())) - 1, "status": step["status"]}
                rows.append(row | {"bars": self._bars(spans), "took": self.took_by(step)})
        for retry in self._course.retries:
            bars = self._bars([(retry.started_at, retry.started_at, "info")])
            rows.append({"label": f"Retried by {retry.by}", "bars": bars})
        return rows

    def _span(self, entry: Entry) -> tuple[datetime, datetime | None, str]:
        return entry.record.started_at, entry.record.finished_at, tone_of(entry.outcome)

    def _slot(self, moment: datetime | None) -> int:
        seconds = ((moment or self.end) - self.start).total_seconds()
        return min(max(int(seconds * self._slots_per_second), 0), _SLOTS - 1)

    def _bars(self, spans: list[tuple[datetime, datetime | None, str]]) -> list[dict[str, str]]:
        slots = [0] * _SLOTS
        for first, last, tone in {(self._slot(start), self._slot(end), tone) for start, end, tone in spans}:
            rank = _TONES.index(tone)
            slots[first : last + 1] = (max(each, rank) for each in slots[first : last + 1])
        bars, left = [], 0
        for rank, same in groupby(slots):
            width = len(list(same))
            if rank:
                style = f"left: {left / _SLOTS:.2%}; width: {width / _SLOTS:.2%}"
                bars.append({"tone": _TONES[rank], "style": style})
            left += width
        return bars
