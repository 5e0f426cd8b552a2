"""Tells waiting steps that an event came which a `wait_for` may take."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import TextField
from django.db.models.functions import Cast

from fluxo.core.definitions import cache
from runs import inbox
from runs.actions.base import actions
from runs.models import Version
from triggers.models import Verdict
from triggers.pipeline.decisions import Decision

ACTION = "wait_for"
# A limited event counts only if it meets the condition, which the step tests when it looks.
MAY_COUNT = (Verdict.STARTED, Verdict.HELD, Verdict.NO_ROUTE, Verdict.LIMITED)


def announce(decisions: Iterable[Decision]) -> None:
    """Call it in the transaction that stores the events. A trigger that no workflow waits for costs no write."""
    cases = [each.case for each in decisions if each.case.subject and each.verdict in MAY_COUNT]
    if cases:
        cache.refresh()  # or an event right after a workflow's first version could go unannounced
        triggers = {case.plan.trigger for case in cases}
        awaited = {each.pk for each in triggers if each.slug in ever_awaited(each.organization_id)}
        inbox.publish({case.subject_key for case in cases if case.plan.trigger.pk in awaited})


def triggers_awaited_by(definition: dict[str, Any]) -> Iterator[str]:
    for step in (*definition.get("steps", ()), *definition.get("on_failure", ())):
        if step.get("action") == actions.own_name(ACTION):
            yield step["with"]["trigger"]
        yield from triggers_awaited_by(step)


def ever_awaited(organization_id: int) -> frozenset[str]:
    """Return the triggers that any version waits for. Old versions count too, since their runs may still be waiting."""

    def load() -> frozenset[str]:
        versions = Version.objects.alias(text=Cast("definition", TextField()))
        found = versions.filter(workflow__organization=organization_id, text__contains=f'{ACTION}"')
        return frozenset(
            slug for each in found.values_list("definition", flat=True) for slug in triggers_awaited_by(each)
        )

    return cache.cached((ACTION, organization_id), load)
