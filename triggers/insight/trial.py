"""Test: what would become of an item today. Nothing is stored, sent or used up."""

from typing import Any

from django.utils import timezone

from fluxo.db.keys import new_key
from fluxo.memo import Memo
from fluxo.schema.problems import Refused
from triggers.insight import replay
from triggers.models import Event, Verdict
from triggers.pipeline import Incoming, Plan, loading
from triggers.pipeline.cases import Case
from triggers.pipeline.decide import decide, remember
from triggers.pipeline.decisions import Decision


def _decided(plan: Plan, events: list[Incoming]) -> list[dict[str, Any]]:
    now, memo = timezone.now(), Memo()
    cases = [Case(plan, event, now, by_hand=True, memo=memo) for event in events]
    facts, results = loading.load_facts(cases, lock=False), []
    for case in cases:
        decision = decide(case, facts)
        remember(decision, facts, trigger_run=new_key())
        results.append(_shown(decision))
    return results


def _shown(decision: Decision) -> dict[str, Any]:
    workflow = decision.program.workflow.slug if decision.program else None
    reason, trace = decision.reason, decision.trace
    if decision.verdict == Verdict.STARTED and decision.program:  # there is no run to name
        reason = f"Would start {workflow}, {decision.program.version}."
        trace = [stage | {"detail": reason} if stage["stage"] == "start" else stage for stage in trace]
    return {
        "id": decision.case.event.id,
        "item": decision.case.event.item,
        "verdict": decision.verdict.value,
        "reason": reason,
        "route": None if decision.route is None else decision.route + 1,
        "workflow": workflow,
        "parameters": decision.parameters,
        "errors": [problem.as_json() for problem in decision.problems],
        "trace": trace,
    }


def try_item(plan: Plan, item: Any, contact_id: str | None = None) -> list[dict[str, Any]]:
    events = plan.kind.sample(plan, item, contact_id)
    if contact_id and not all(event.contact for event in events):
        raise Refused(f'This trigger\'s channel has no contact "{contact_id}".')
    return _decided(plan, events)


def try_event(plan: Plan, event: Event) -> list[dict[str, Any]]:
    """Decide a stored event as a replay would: ignoring the ledger, and with today's definition."""
    return _decided(plan, replay.again(plan, [event]))


def preview(plan: Plan) -> list[dict[str, Any]]:
    if (events := plan.kind.preview(plan)) is None:
        raise Refused(
            "Give an `item` or an earlier `event`: this kind of trigger has no next poll to preview."
        )
    return _decided(plan, events)
