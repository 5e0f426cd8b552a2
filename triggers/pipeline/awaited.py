"""Tells waiting steps that an event came which a `wait_for` may take."""

from collections.abc import Iterable

from fluxo.core.definitions import cache
from runs import inbox
from triggers.models import Verdict
from triggers.pipeline.decisions import Decision
from triggers.pipeline.waits import ever_awaited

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
