"""What the pipeline knows besides the event. Plain data: loaded from the database, or built up by a backtest."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from triggers.models import Hold, Seen


@dataclass(slots=True)
class Use:
    """One run against the limits. A held run reserves it, at its planned time."""

    at: datetime
    reserved: bool = False


@dataclass(slots=True)
class SubjectFacts:
    uses: dict[UUID, Use] = field(default_factory=dict)  # by event
    holds: dict[UUID, Hold] = field(default_factory=dict)  # those that an event could replace or cancel
    running: int = 0
    queued: int = 0

    def end_hold(self, hold: Hold) -> None:
        """Give back the use of the limits that a held run had reserved."""
        self.holds.pop(hold.pk, None)
        self.uses.pop(hold.pk, None)
        self.queued -= hold.in_line

    def use(self, event: UUID, at: datetime, *, reserved: bool, keep: int) -> None:
        """Count a run against the limits. Only the last `keep` uses are kept, besides those that are reserved."""
        self.uses[event] = Use(at, reserved)
        settled = sorted((use.at, key) for key, use in self.uses.items() if not use.reserved)
        for _, key in settled[:-keep]:
            del self.uses[key]


@dataclass
class Facts:
    seen: dict[UUID, Seen] = field(default_factory=dict)
    subjects: defaultdict[UUID, SubjectFacts] = field(default_factory=lambda: defaultdict(SubjectFacts))
