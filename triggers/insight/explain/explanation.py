from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fluxo.core.models import Change
from runs.models import Run
from triggers.models import Event, Trigger, TriggerRun
from triggers.pipeline import Plan
from triggers.spec.kinds import Absence, Match, Question

# Goes with every answer that rests on an empty record alone.
UNRECORDED = "A call that got 503 while the database was down leaves no record."


@dataclass
class Explanation:
    summary: str
    verdict: str | None = None
    trace: Sequence[dict[str, Any]] = ()
    match: Match = "exact"
    trigger: Trigger | None = None
    event: Event | None = None
    trigger_run: TriggerRun | None = None
    run: Run | None = None
    change: Change | None = None  # holds the definition as it was
    others: list[Event] = field(default_factory=list)  # earlier events that also answer the question
    triggers: list["Explanation"] = field(default_factory=list)  # one for each trigger that is concerned
    note: str | None = None  # on what was not searched

    @classmethod
    def of(cls, absence: Absence) -> "Explanation":
        return cls(absence.summary, absence.verdict, absence.trace, absence.match)


def from_kind(plan: Plan, question: Question) -> Explanation | None:
    absence = plan.kind.explain_absence(plan, question)
    return Explanation.of(absence) if absence else None
