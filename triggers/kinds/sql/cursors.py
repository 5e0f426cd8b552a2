"""From where a poll reads. The store tells which rows are new, so reading too much only costs time.

A row gets its cursor value when it is written, and shows when it commits, perhaps after higher ones. So a poll reads
from a *floor* that stays behind the highest value, and includes the floor itself for rows with equal values.
"""

from collections import deque
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

_RECENT_ROWS = 500
_MOST_MARKS = 40


class TimeCursor:
    """For a date or a timestamp, the floor is `overlap` before the highest value."""

    def __init__(self, stored: dict[str, Any], overlap: timedelta, local_now: datetime) -> None:
        """`local_now` is the database's clock, for values without a zone."""
        self.local_now, self.now = local_now, timezone.now()
        self.highest: str | None = stored.get("highest")
        self.floor: Any = None
        with suppress(OverflowError):  # 0001-01-01 stands for "never" in many tables
            self.floor = self.highest and (datetime.fromisoformat(self.highest) - overlap).isoformat()

    def see(self, value: str) -> None:
        """Ignore what is no moment or lies in the future: one mistyped year would hide every later row."""
        with suppress(ValueError):
            moment = datetime.fromisoformat(value)
            if moment <= (self.now if moment.tzinfo else self.local_now):
                self.highest = value

    def stored(self) -> dict[str, Any]:
        return {"highest": self.highest} if self.highest else {}


class CountingCursor:
    """A number says nothing of time, so a *mark* notes when each highest value was first seen.

    A lower value was given out before that moment, and so has committed `overlap` later. The first poll after
    that makes the mark the floor. While no mark is that old, as after a first poll or a bulk load, very many rows
    can lie above the floor. Polls then read only the most recent ones, and leave the rest to that later poll.
    """

    def __init__(self, stored: dict[str, Any], overlap: timedelta) -> None:
        self.before, marks = stored, stored.get("marks", [])
        settled_by = timezone.now() - overlap
        self.settled = [mark for mark in marks if datetime.fromisoformat(mark["at"]) <= settled_by]
        self.open = [mark for mark in marks if mark not in self.settled]
        self.reads_recent = "recent" in stored and bool(self.open) and not self.settled
        self.floor = stored["recent"] if self.reads_recent else stored.get("floor")
        self.last: deque[Any] = deque(maxlen=_RECENT_ROWS)

    def see(self, value: Any) -> None:
        self.last.append(value)

    def stored(self) -> dict[str, Any]:
        floor = self.settled[-1]["value"] if self.settled else self.before.get("floor")
        marks = list(self.open)
        if self.last and self.last[-1] != (marks[-1]["value"] if marks else floor):
            marks.append({"at": timezone.now().isoformat(), "value": self.last[-1]})
        recent = self.last[0] if len(self.last) == _RECENT_ROWS else self.floor if self.reads_recent else None
        # Dropping a mark only keeps the floor low for longer. It bounds the cursor under a long overlap.
        marks = marks[:-1:2] + marks[-1:] if len(marks) > _MOST_MARKS else marks
        parts = {"floor": floor, "marks": marks or None, "recent": recent if marks else None}
        return {name: value for name, value in parts.items() if value is not None}
