"""The step that starts another workflow, as a child of its run."""

from collections.abc import Iterator
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field

from fluxo.core.catalog import Catalog
from fluxo.core.definitions import cache
from fluxo.db import bulk
from fluxo.db.keys import short
from fluxo.schema import specs
from fluxo.schema.problems import Problem, unknown
from runs import control, inbox, journal
from runs.actions.base import Action, Output, Pause, StepContext, StepError, actions
from runs.executor import hooks
from runs.interpreter.limits import storable
from runs.interpreter.records import Kind, Record
from runs.interpreter.secrets import concealed
from runs.models import MAX_DEPTH, Run, Status, StepRecord, Workflow
from runs.workflows.program import Program, outline, program
from runs.workflows.section import Workflows

# In a child's context: the idempotency key of the step that waits for it.
_AWAITED_BY = "awaited_by"
_INHERITED = ("Contact", "zone", "channel", "started_by", "use_draft")


@actions.register
class StartWorkflow(Action):
    name, label, effect = "workflow", "Start another workflow", "database"
    result_fields = "output run"
    reads = (("Event",),)

    class Settings(specs.Spec):
        workflow: Annotated[specs.Slug, specs.Hint(choices="workflows")]
        parameters: Annotated[dict[specs.Identifier, specs.Structure], specs.Hint(keys="parameters")] = Field(
            {}, description="Values or templates."
        )
        wait: bool = Field(True, description="Wait for its end, and take its output or its failure.")

    def check(self, settings: Any, catalog: Catalog, environment: str | None) -> Iterator[Problem]:
        if environment is not None:
            return
        if (workflow := _workflow(catalog, settings.workflow)) is None:
            slugs = Workflows().rows(catalog.organization).values_list("slug", flat=True)
            yield Problem(("workflow",), unknown("workflow", settings.workflow, slugs))
        elif workflow.published_id is None:
            said = f'"{workflow.slug}" has no published version yet, so only a draft can start it.'
            yield Problem(("workflow",), said, is_warning=True)
        else:
            # A draft that is to be published together with this one is the better guide.
            versions = {workflow.published_id, workflow.draft_id or workflow.published_id}
            found = (list(_parameter_problems(settings.parameters, program(each))) for each in versions)
            yield from min(found, key=len)

    def result_details(self, settings: dict[str, Any], catalog: Catalog) -> dict[str, Any]:
        if (workflow := _workflow(catalog, str(settings.get("workflow")))) is None:
            return {}
        versions = filter(None, (workflow.published_id, workflow.draft_id))
        return {"output": _schema_of([program(each).content.output for each in versions])}

    def prepare(self, step: StepContext) -> None:
        """Draft the child, or look at the one that this step has already, also from before a retry."""
        key = (step.paused or step.previous or {}).get("run")
        if key is None:
            step.prepared = _draft(step)
        elif (child := Run.objects.filter(key=key).first()) is None:
            raise StepError(f"The child run {short(key)} is no longer on record.")
        else:
            step.prepared = child, journal.output_of(child) if child.status == Status.SUCCEEDED else None

    def execute(self, step: StepContext) -> Output | Pause:
        child, more = step.prepared
        if child._state.adding:
            control.start([child])
            bulk.insert(more)
        elif child.status == Status.FAILED and step.settings.wait:
            control.retry_all(Run.objects.filter(key=child.key), f"run {short(step.run.key)}")
        elif step.settings.wait:
            return self.resume(step)
        return Pause(None, {"run": str(child.key)}) if step.settings.wait else {"run": str(child.key)}

    def resume(self, step: StepContext) -> Output | Pause:
        child, record = step.prepared
        result, about = {"run": str(child.key)}, f"Run {short(child.key)} of {step.settings.workflow}"
        if child.status == Status.SUCCEEDED:
            step.mask = step.mask.plus(record.secrets if record else ())
            return result | {"output": record.output if record else None}
        if child.status == Status.FAILED:
            where = f" at step {child.error['step']}" if child.error["step"] else ""
            raise StepError(f"{about} failed{where}: {child.error['message']}", output=result)
        if child.status == Status.CANCELLED:
            raise StepError(f"{about} was cancelled.", output=result)
        return Pause(None, result)


def _workflow(catalog: Catalog, slug: str) -> Workflow | None:
    rows = Workflow.objects.filter(
        organization=catalog.organization, slug=slug, removed_at=None, inline=False
    )
    return cache.cached((Workflow, catalog.organization.pk, slug), rows.first)


def _schema_of(outputs: list[Any]) -> dict[str, Any]:
    """List the keys that any of these has. A template may give any, so then none is listed."""
    if not all(isinstance(each, dict) for each in outputs):
        return {}
    keys = dict.fromkeys(key for each in outputs for key in each)
    return {"properties": {key: _schema_of([each[key] for each in outputs if key in each]) for key in keys}}


def _unknown_parameters(given: dict[str, Any], child: Program) -> Iterator[Problem]:
    declared, slug = child.content.parameters, child.workflow.slug
    for name in given:
        if name not in declared:
            yield Problem(("parameters", name), unknown("parameter", name, declared, f"The workflow {slug}"))


def _parameter_problems(given: dict[str, Any], child: Program) -> Iterator[Problem]:
    yield from _unknown_parameters(given, child)
    slug = child.workflow.slug
    fixed = {name: value for name, value in given.items() if "{" not in str(value)}
    for problem in child.bind(child.converted(fixed))[1]:
        if (name := str(problem.path[0])) in fixed:
            yield problem.under("parameters")
        elif name not in given:
            yield Problem(("parameters",), f"{slug} needs its parameter {name}.")


def _program(step: StepContext) -> Program:
    slug = step.settings.workflow
    if (workflow := _workflow(step.catalog, slug)) is None:
        raise StepError(f'The workflow "{slug}" no longer exists.')
    if not workflow.active:
        raise StepError(f"The workflow {slug} is not active.")
    version = workflow.draft_id if step.run.context.get("use_draft") else workflow.published_id
    if version is None:
        raise StepError(f"The workflow {slug} has no published version.")
    return program(version)


def _context(step: StepContext, child: Program) -> dict[str, Any]:
    known, slug = step.run.context, child.workflow.slug
    event, chain = known["Event"], [*known.get("chain", ["an alarm"]), slug]
    if event["depth"] >= MAX_DEPTH:
        raise StepError(
            f"Workflows and triggers start each other more than {MAX_DEPTH} deep: {' → '.join(chain)}."
        )
    changed = {"depth": event["depth"] + 1, "parent": child.part_read(event.get("parent"), "Event", "parent")}
    context = {name: known[name] for name in _INHERITED if name in known} | {"Event": event | changed}
    return (
        context | {"chain": chain} | ({_AWAITED_BY: str(step.idempotency_key)} if step.settings.wait else {})
    )


def _draft(step: StepContext) -> tuple[Run, list[StepRecord]]:
    parent, child = step.run, _program(step)
    # The child may have changed since the parent's version was checked.
    if strangers := [each.message for each in _unknown_parameters(step.settings.parameters, child)]:
        raise StepError(" ".join(strangers))
    given = storable(step.value(step.settings.parameters), "`parameters`")
    parameters, problems = child.bind(child.converted(given))
    if problems:
        raise StepError(f"The parameters do not fit {child.workflow.slug}. {problems[0]}")
    record = concealed(Record(kind=Kind.PARAMETERS, started_at=step.scope.now, output=parameters), step.mask)
    run = Run(
        queue=child.first_queue,
        group=parent.group,
        organization_id=parent.organization_id,
        environment=parent.environment,
        workflow_id=child.workflow.pk,
        version_id=child.version.pk,
        origin=parent.origin,
        parent=parent.parent,
        parent_run=parent.key,
        event=parent.event,
        started_by_id=parent.started_by_id,
        parameters=record.shown or parameters,
        context=_context(step, child),
    )
    return run, journal.append(run, [journal.Entry.of(record)]) if record.shown else []


@hooks.on_finished
def wake_parents(runs: list[Run]) -> None:
    inbox.send(
        (run.parent_run, UUID(step))
        for run in runs
        if run.parent_run and (step := run.context.get(_AWAITED_BY))
    )


@hooks.on_finished
def cancel_children(runs: list[Run]) -> None:
    """A child that its parent does not wait for goes its own way."""
    for run in runs:
        if run.status == Status.CANCELLED and outline(run.version_id).uses(actions.own_name("workflow")):
            children = Run.objects.filter(group=run.group, finished_at=None, parent_run=run.key)
            for child in children.select_for_update().order_by("key"):
                if _AWAITED_BY in child.context:
                    control.cancel(child.key, run.context["cancelled_by"])
