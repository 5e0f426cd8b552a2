"""Which triggers workflows wait for, and which runs wait for one that was removed."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from fluxo.core.definitions import cache
from fluxo.schema.problems import value_at
from runs import journal
from runs.actions.base import actions
from runs.interpreter.progress import Progress
from runs.interpreter.records import State
from runs.models import Run, Status, Subscription, Version
from runs.workflows.program import outline
from triggers.models import Trigger

ACTION = "wait_for"


def triggers_awaited_by(definition: dict[str, Any]) -> Iterator[str]:
    for step in (*definition.get("steps", ()), *definition.get("on_failure", ())):
        if step.get("action") == actions.own_name(ACTION):
            yield step["with"]["trigger"]
        yield from triggers_awaited_by(step)


def _awaited_by_version(organization_id: int) -> dict[int, frozenset[str]]:
    def load() -> dict[int, frozenset[str]]:
        versions = Version.objects.alias(text=Cast("definition", TextField()))
        found = versions.filter(workflow__organization=organization_id, text__contains=f'{ACTION}"')
        return {
            pk: frozenset(triggers_awaited_by(each)) for pk, each in found.values_list("pk", "definition")
        }

    return cache.cached((_awaited_by_version, organization_id), load)


def ever_awaited(organization_id: int) -> frozenset[str]:
    """Return the triggers that any version waits for. Old versions count too, since their runs may still be waiting."""
    return cache.cached(
        (ACTION, organization_id),
        lambda: frozenset[str]().union(*_awaited_by_version(organization_id).values()),
    )


def _removed(organization_id: int) -> frozenset[str]:
    def load() -> frozenset[str]:
        awaited = ever_awaited(organization_id)
        present = Trigger.objects.filter(organization=organization_id, removed_at=None, slug__in=awaited)
        return awaited - set(present.values_list("slug", flat=True))

    return cache.cached((_removed, organization_id), load)


def maybe_stranded(organization_id: int) -> QuerySet[Run]:
    """Return the runs for which `stranded_at` may have an answer, oldest first."""
    removed = _removed(organization_id)
    versions = [pk for pk, slugs in _awaited_by_version(organization_id).items() if slugs & removed]
    runs = Run.objects.unfinished(organization_id).filter(version__in=versions, status=Status.WAITING)
    return runs.filter(due_at=None, key__in=Subscription.objects.values("run")).order_by("key")


def stranded_at(run: Run) -> tuple[str, str] | None:
    """Return the step at which the run waits without a timeout for a removed trigger, and that trigger."""
    removed = _removed(run.organization_id)
    if not removed.intersection(_awaited_by_version(run.organization_id).get(run.version_id, ())):
        return None
    progress = Progress(outline(run.version_id), (record for _, record in journal.shown(run)))
    for todo in progress.open.values():
        node, last = todo.node, todo.previous
        is_endless = last and last.status == State.WAITING and not last.due_at
        if is_endless and node and node.action == actions.own_name(ACTION):
            slug = value_at(run.version.definition, node.place)["with"]["trigger"]
            if slug in removed:
                return node.name, slug
    return None
