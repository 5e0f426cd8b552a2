"""Warns of a change that makes a polling trigger start afresh, since it can then pass over items."""

from collections.abc import Iterator
from uuid import UUID

from fluxo.core.definitions.apply import Report, change_checks
from fluxo.schema.problems import Problem
from triggers.models import TriggerState
from triggers.pipeline import Plan, plan_of
from triggers.polling.kind import PollingKind
from triggers.polling.memory import Memory
from triggers.spec.kinds import kinds

_WHAT_FOLLOWS = {
    "now": "Its next poll only primes, so what came since its last poll starts nothing. start: all fires it.",
    "all": "With start: all, its next poll fires everything whose event id it has not had before.",
}


def _states_reached(report: Report) -> Iterator[TriggerState]:
    """A variable or a credential can name the source too."""
    polling = [kind.name for kind in kinds if isinstance(kind, PollingKind)]
    states = TriggerState.objects.filter(
        trigger__organization=report.organization, trigger__kind__in=polling, trigger__removed_at=None
    )
    if report.edits.keys() & {"environments", "credentials"}:
        yield from states
    elif edited := {edit.row.pk for edit in report.edits.get("triggers", ()) if edit.before is not None}:
        yield from (state for state in states if state.pk in edited)


def _starts_afresh(plan: Plan, source: UUID) -> bool:
    return isinstance(plan.kind, PollingKind) and plan.kind.is_other_source(plan, source)


@change_checks.append
def _other_sources(report: Report) -> Iterator[Problem]:
    for state in _states_reached(report):
        if (source := Memory.of(state).source) and _starts_afresh(plan := plan_of(state.pk), source):
            slug = plan.trigger.slug
            said = f"This makes {slug} read another source, so it starts afresh. {_WHAT_FOLLOWS[plan.settings.start]}"
            yield Problem(("triggers", slug), said, is_warning=True)
