"""Drops non-matches cheaply in imports and schedules, where most contacts fail the condition."""

from collections.abc import Sequence

from django.utils import timezone

from fluxo import expressions
from triggers.models import Verdict
from triggers.pipeline import Incoming, Plan, tallies
from triggers.pipeline.cases import Case


def prefilter(plan: Plan, events: Sequence[Incoming]) -> Sequence[Incoming]:
    """Drop the events that the pipeline is certain to filter out, using one scope and writing no reasons."""
    if not (events and (source := plan.spec.condition)) or plan.spec.subject or "campaign_link" in source:
        return events
    condition, case = expressions.parse(source), Case(plan, events[0], timezone.now())
    if case.error or any(reference.starts_at("Event") for reference in condition.references):
        return events
    scope, item_names, kept = case.scope, ("Item", *plan.item_names), []
    scope.values = values = dict(scope.values)
    for event in events:
        values["Contact"] = event.contact
        for name in item_names:
            values[name] = event.item
        outcome = condition.test(scope)
        if outcome.holds or outcome.error:
            kept.append(event)
    return kept


def count_prefiltered(prefiltered: dict[int, int]) -> None:
    """Add the prefiltered events to each trigger's tally."""
    tallies.add(tallies.Counts({(pk, Verdict.FILTERED, None): n for pk, n in prefiltered.items() if n}))
