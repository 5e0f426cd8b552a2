"""Decides stored events again, in memory, with the pipeline's own functions."""

import copy
import heapq
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from triggers.models import Hold, Verdict
from triggers.pipeline import Incoming, Plan, policies
from triggers.pipeline.cases import Case
from triggers.pipeline.decide import decide, remember
from triggers.pipeline.decisions import Decision
from triggers.pipeline.facts import Facts


@dataclass(slots=True)
class Fate:
    verdict: Verdict
    reason: str
    workflow: str | None = None
    parameters: Any = None
    at: datetime | None = None  # when it starts

    @property
    def starts(self) -> bool:
        return self.verdict in (Verdict.STARTED, Verdict.HELD)


def _as_simulated(plan: Plan) -> Plan:
    """Return the plan enabled, and without its concurrency, since it is not known how long runs take."""
    plan = copy.copy(plan)
    plan.trigger = copy.copy(plan.trigger)
    plan.trigger.enabled = True
    plan.spec = plan.spec.model_copy(update={"concurrency": None})
    return plan


class Simulation:
    def __init__(self, plans: dict[int, Plan]) -> None:
        self.plans = {pk: _as_simulated(plan) for pk, plan in plans.items()}
        self.fates: dict[UUID, Fate] = {}
        self._facts = Facts()
        self._due: list[tuple[datetime, UUID, Hold, Incoming]] = []

    def receive(
        self, trigger_id: int, key: UUID, event: Incoming, now: datetime, *, id_repeats: bool
    ) -> None:
        self.advance(now)
        case = Case(self.plans[trigger_id], event, now, key=key)
        if not id_repeats:
            case.identity = None  # keeps the ledger, and so the memory, to the ids that can matter
        decision = decide(case, self._facts)
        remember(decision, self._facts, trigger_run=key)
        self._note(decision)
        for ending in decision.endings:
            self.fates[ending.hold.pk] = Fate(ending.verdict, ending.reason)
        if hold := decision.hold:
            heapq.heappush(self._due, (hold.planned_at, key, hold, event))

    def advance(self, now: datetime) -> None:
        while self._due and self._due[0][0] <= now:
            due, key, hold, event = heapq.heappop(self._due)
            if key in self._facts.subjects[hold.subject_key].holds:
                case = Case(self.plans[hold.trigger_id], event, due, key=key)
                decision = policies.decide_due(case, hold, hold.workflow, self._facts)
                policies.remember_due(decision, hold, self._facts)
                self._note(decision)

    def _note(self, decision: Decision) -> None:
        fate = self.fates[decision.case.key] = Fate(decision.verdict, decision.reason)
        if fate.starts and decision.program:
            fate.workflow, fate.parameters = decision.program.workflow.slug, decision.parameters
            fate.at = decision.hold.planned_at if decision.hold else decision.case.now
            if decision.verdict == Verdict.STARTED:
                fate.reason = f"Starts {fate.workflow}."
