"""Warns of a change that makes a polling trigger start afresh, since it can then pass over items."""

from collections.abc import Collection, Iterator

from fluxo.core.definitions.apply import Report, change_checks
from fluxo.core.models import Organization
from fluxo.core.uses.consequences import Consequence, breakage_finders
from fluxo.core.uses.graph import Graph, Holder
from fluxo.schema.problems import Problem
from triggers.models import TriggerState
from triggers.pipeline import plan_of
from triggers.polling.kind import PollingKind
from triggers.polling.memory import Memory
from triggers.spec.kinds import kinds

_WHAT_FOLLOWS = {
    "now": "Its next poll only primes, so what came since its last poll starts nothing. start: all fires it.",
    "all": "With start: all, its next poll fires everything whose event id it has not had before.",
}
_NAMING_SOURCES = {"environments", "credentials"}  # besides triggers themselves


def _restarts(organization: Organization, only: Collection[int] | None) -> Iterator[tuple[str, str]]:
    """Of these triggers, or else all, yield those whose source has changed since their last poll, with a warning."""
    polling = [kind.name for kind in kinds if isinstance(kind, PollingKind)]
    states = TriggerState.objects.filter(
        trigger__organization=organization, trigger__kind__in=polling, trigger__removed_at=None
    )
    for state in states if only is None else states.filter(pk__in=only):
        if not (source := Memory.of(state).source):
            continue
        plan = plan_of(state.pk)
        if isinstance(plan.kind, PollingKind) and plan.kind.is_other_source(plan, source):
            slug, follows = plan.trigger.slug, _WHAT_FOLLOWS[plan.settings.start]
            yield slug, f"This makes {slug} read another source, so it starts afresh. {follows}"


@change_checks.append
def _in_the_plan(report: Report) -> Iterator[Problem]:
    edited = [edit.row.pk for edit in report.edits.get("triggers", ()) if edit.before is not None]
    for slug, said in _restarts(
        report.organization, None if report.edits.keys() & _NAMING_SOURCES else edited
    ):
        yield Problem(("triggers", slug), said, is_warning=True)


@breakage_finders.append
def _before_saving(before: Graph, after: Graph, edited: Holder) -> Iterator[Consequence]:
    only = None if edited.section in _NAMING_SOURCES else [edited.pk] * (edited.section == "triggers")
    for slug, said in _restarts(after.organization, only):
        if trigger := after.entry("triggers", slug):
            yield Consequence.at(trigger, said)
