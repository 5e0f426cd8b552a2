"""Collects the events of one subject and route for one run. Pure.

Each event has a hold of its own, which names the batch. The holds of a batch come due and queue together.
"""

from datetime import datetime

from fluxo.expressions import as_moment
from triggers.models import Hold, Verdict
from triggers.pipeline.cases import Case
from triggers.pipeline.decisions import Decision
from triggers.pipeline.facts import Batch, BatchRoute, SubjectFacts

# The list of a batch is in memory at once, so one with large items closes before it has `size` of them.
MOST_BYTES = 32 * 1024**2
# An interval without `from` counts from a Monday's midnight, so that `every: 1h` is on the hour.
_A_MONDAY = "2024-01-01T00:00"


def _route_of(decision: Decision) -> BatchRoute:
    assert decision.program and decision.route is not None
    parameter = decision.case.plan.routes[decision.route].spec.parameter
    return BatchRoute(decision.route, decision.program.workflow.pk, parameter)


def open_batch(routed: Decision, subject: SubjectFacts) -> Batch | None:
    """Return the batch that an event with this route would join."""
    batch = subject.batches.get(_route_of(routed))
    return batch if batch and batch.closes_at > routed.case.now else None


def _closing_time(case: Case) -> datetime:
    rule, zone = case.plan.spec.batch, case.plan.zone
    assert rule
    if rule.schedule is None:
        assert rule.within
        return case.now + rule.within
    return next(rule.schedule.times_after(case.now, zone, as_moment(_A_MONDAY, zone) or case.now))


def join(decision: Decision, subject: SubjectFacts, hold: Hold) -> Decision:
    """Put an event's new hold in its batch, and close the batch if that fills it."""
    case, policy = decision.case, decision.case.plan.spec
    assert policy.batch
    batch = open_batch(decision, subject) or Batch(case.key, _closing_time(case))
    hold.route, _, hold.parameter = _route_of(decision)
    hold.batch, hold.size, place = batch.key, len(case.item_json), batch.events + 1
    is_full = place >= policy.batch.size or batch.size + hold.size >= MOST_BYTES
    hold.plan_for(case.now if is_full else batch.closes_at, policy.expires_after)
    hold.quiet_at = None if is_full else batch.closes_at
    if is_full:
        state = "which is now full"
    else:
        state = f"until it has {policy.batch.size:,} events or it is {case.plan.clock(batch.closes_at)}"
    return decision.stop("hold", Verdict.HELD, f"Held as event {place:,} of a batch{case.whom}, {state}.")


def remember(hold: Hold, subject: SubjectFacts) -> None:
    assert hold.batch
    route = BatchRoute(hold.route, hold.workflow_id, hold.parameter)
    if hold.closes_batch:
        subject.close(hold.batch)
        return
    if route not in subject.batches or subject.batches[route].key != hold.batch:
        subject.batches[route] = Batch(hold.batch, hold.planned_at)
    subject.batches[route].events += 1
    subject.batches[route].size += hold.size or 0
