"""Warns of a change that unfinished runs cannot follow. They keep their version, but not what it names."""

from collections.abc import Iterator

from django.db.models import Count

from fluxo import jsontext
from fluxo.core.catalog import catalog
from fluxo.core.definitions.apply import Report, change_checks
from fluxo.core.uses.consequences import counted
from fluxo.core.uses.mentions import Thing, mentions_in
from fluxo.schema.problems import Problem, Refused
from runs.actions.base import actions
from runs.models import Run, Version
from runs.workflows.spec import Content


@change_checks.append
def _steps_that_break(report: Report) -> Iterator[Problem]:
    changed = {
        Thing(each.section, each.slug)
        for each in report.changes
        if each.definition is None or report.before.get((each.section, each.slug)) is not None
    }
    if not changed:
        return
    runs = Run.objects.unfinished(report.organization.pk).order_by()
    counts = dict(runs.values_list("version").annotate(Count("key")))
    for version in Version.objects.filter(pk__in=counts).select_related("workflow").order_by("pk"):
        whose = f"{counted(counts[version.pk], 'unfinished run')} of {version.workflow.slug} ({version})"
        for thing, step, why in _broken_steps(version, changed):
            said = f"{whose} may still need this as it was, at step {step}. {why}"
            yield Problem((thing.sort, thing.name), said, is_warning=True)


def _broken_steps(version: Version, changed: set[Thing]) -> Iterator[tuple[Thing, str, str]]:
    """Check the steps that name a changed thing as saving would. Yields the thing, the step's name and why."""
    mentions = mentions_in("workflows", version.workflow.slug, jsontext.dumps(version.definition))
    if not (concerned := [each for each in mentions if each.thing in changed]):
        return
    try:
        content = Content.read(version.definition)
    except Refused:  # an action's package is gone, so its runs cannot go on anyway
        return
    known = catalog(version.workflow.organization_id)
    for path, step in content.placed_steps():
        named = [each for each in concerned if each.path[: len(path) + 1] == (*path, "with")]
        for problem in (
            actions[step.action].check(step.settings, known, None) if named and step.action else ()
        ):
            if not problem.is_warning:
                at_fault = next(
                    (each for each in named if each.path[len(path) + 1 :] == problem.path), named[0]
                )
                yield at_fault.thing, step.name, problem.message


@change_checks.append
def _environments_removed(report: Report) -> Iterator[Problem]:
    runs = Run.objects.unfinished(report.organization.pk)
    for change in report.changes:
        is_removed = change.section == "environments" and change.definition is None
        if is_removed and (count := runs.filter(environment=change.slug).count()):
            said = f"{counted(count, 'unfinished run')} in it would go on without its variables."
            yield Problem((change.section, change.slug), said, is_warning=True)
