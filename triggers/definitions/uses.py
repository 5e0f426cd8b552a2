"""What triggers and their held runs depend on."""

from collections.abc import Iterator
from typing import Any

from fluxo.core.definitions.apply import Report, change_checks
from fluxo.core.uses.builtin import VARIABLES
from fluxo.core.uses.consequences import Consequence, breakage_finders, counted, declared_in, loss_finders
from fluxo.core.uses.graph import Graph, Holder, Use
from fluxo.core.uses.mentions import Mention, Thing, finders
from fluxo.core.uses.reading import Reading, owners_of_settings
from fluxo.core.uses.renaming import Renaming, followers
from fluxo.db import bulk, payloads
from fluxo.schema.problems import Problem
from fluxo.schema.references import reference_problem
from runs.uses import PARAMETERS, types_of
from runs.workflows.spec import Parameter
from triggers.definitions.checks import roots_of
from triggers.models import Hold
from triggers.pipeline.plans import plan_of
from triggers.spec.kinds import kinds

_HOLDS_AT_ONCE = 500
owners_of_settings["kind"] = kinds.get


@finders.append
def _parameters_for_the_item(reading: Reading) -> Iterator[Mention]:
    """In a trigger's own expressions, the parameter that gets the item is another name for it."""
    by_name: dict[str, dict[int | str, Thing]] = {}
    for choice in reading.chosen(PARAMETERS) if reading.section == "triggers" else ():
        if workflow := choice.beside.get("workflow"):
            yield Mention(thing := Thing(PARAMETERS, choice.name, str(workflow)), choice.path)
            by_name.setdefault(choice.name.casefold(), {})[choice.path[1]] = thing
    for text, reference in reading.references():
        if (routes := by_name.get(reference.root.casefold())) and _is_own(text.path):
            in_route = routes.get(text.path[1]) if text.path[0] == "routes" else None
            yield Mention(in_route or next(iter(routes.values())), text.path, text=text, node=reference)


def _is_own(path: tuple[str | int, ...]) -> bool:
    return path[0] != "with" and path[2:3] != ("steps",)


def _unset_variables(graph: Graph, trigger: Holder | None) -> dict[Use, tuple[Thing, str, str]]:
    """Return the reads of variables that the trigger's environment lacks, also in the workflows that it leads to."""
    if trigger is None:
        return {}
    environment = trigger.definition["environment"]
    known = {each.name.casefold() for each in declared_in(graph.entry("environments", environment))}
    return {
        Use(holder, mention): (holder.thing, name, environment)
        for holder in graph.reached_from(trigger, "workflows")
        for mention in holder.mentions
        if mention.thing.sort == VARIABLES and (name := mention.thing.name.casefold()) not in known
    }


def _triggers_touched(before: Graph, after: Graph, edited: Holder) -> list[Holder]:
    if edited.section == "workflows":
        found = after.dependents(edited.thing, through="workflows")
    elif edited.section == "environments":
        lost = set(declared_in(before.entry(edited.section, edited.slug))) - set(declared_in(edited))
        # One that no environment has any longer is reported for each reader anyway.
        found = [use.holder for use in after.uses(edited.thing)] if any(map(after.has, lost)) else []
    else:
        found = [edited]
    return [each for each in found if each.section == "triggers"]


@breakage_finders.append
def _variables_lacking(before: Graph, after: Graph, edited: Holder) -> Iterator[Consequence]:
    for trigger in _triggers_touched(before, after, edited):
        earlier = set(_unset_variables(before, before.entry("triggers", trigger.slug)).values())
        for (holder, mention), key in _unset_variables(after, trigger).items():
            if key not in earlier:
                said = f"It reads the variable {mention.thing.name}, which {key[2]} would not have"
                since = f". The trigger {trigger.slug} runs it there." if holder != trigger else "."
                yield Consequence.at(holder, said + since, mention.path)


@breakage_finders.append
def _fields_read(before: Graph, after: Graph, edited: Holder) -> Iterator[Consequence]:
    if edited.section != "types":
        return
    old, new = types_of(before), types_of(after)
    workflows = [
        each for each in after.dependents(edited.thing, through="types") if each.section == "workflows"
    ]
    users = {use.holder: None for each in workflows for use in after.uses(each.thing)}
    for trigger in (each for each in users if each.section == "triggers"):
        plan = plan_of(trigger.pk)
        for path, reference in plan.references() if not plan.spec.items else ():
            roots = roots_of(plan, plan.routes[int(path[1])] if path[0] == "routes" else None)
            if (problem := reference_problem(reference, roots, new)) and not reference_problem(
                reference, roots, old
            ):
                yield Consequence.at(trigger, problem.message, path)


@followers.append
def _rename_in_holds(renaming: Renaming) -> None:
    """A held run has its parameters by name, and will start the version that has the new one."""
    thing, name = renaming.thing, renaming.name
    if thing.sort != PARAMETERS or not (workflow := renaming.graph.entry("workflows", thing.within)):
        return
    holds = Hold.objects.filter(workflow=workflow.pk)
    keys = list(holds.select_for_update().order_by("pk").values_list("pk", flat=True))
    holds.filter(parameter=thing.name).update(parameter=name)
    for start in range(0, len(keys), _HOLDS_AT_ONCE):
        payloads.preload(part := list(Hold.objects.filter(pk__in=keys[start : start + _HOLDS_AT_ONCE])))
        for hold in part:
            hold.abridge(
                "given", {name if key == thing.name else key: each for key, each in hold.given.items()}
            )
        bulk.update(part, ["given"])


@loss_finders.append
def _held_runs(graph: Graph, thing: Thing) -> Iterator[Consequence]:
    column = {"triggers": "trigger", "workflows": "workflow"}.get(thing.sort)
    if column and (entry := graph.entry(thing.sort, thing.name)):
        holds = Hold.objects.filter(**{column: entry.pk})
        if count := holds.count():
            one = holds.only("pk")[0]
            yield Consequence(f"{counted(count, 'held run')} would never start.", one, str(one))


@change_checks.append
def _parameters_of_held_runs(report: Report) -> Iterator[Problem]:
    """A held run was given its parameters when its event came, and starts the version of its due time."""
    for edit in report.edits.get("workflows", ()):
        if not (edit.before and edit.row.definition.get("publish", True)):
            continue
        misfits = list(_misfits(edit.before.get(PARAMETERS, {}), edit.row.definition.get(PARAMETERS, {})))
        if misfits and (count := Hold.objects.filter(workflow=edit.row.pk).count()):
            said = f"{counted(count, 'held run')} got parameters before this change: {'; '.join(misfits)}."
            yield Problem(("workflows", edit.row.slug), said, is_warning=True)


def _misfits(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    yield from (f"a value for {name} would be dropped" for name in old if name not in new)
    for name, parameter in new.items():
        if Parameter.read(parameter).required and not (name in old and Parameter.read(old[name]).required):
            yield f"one without {name} would be rejected"
