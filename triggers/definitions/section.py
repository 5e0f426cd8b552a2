from collections.abc import Iterable, Iterator
from typing import Any

from django.utils import timezone
from pydantic import TypeAdapter

from fluxo.core.catalog import catalog
from fluxo.core.definitions import cache
from fluxo.core.definitions.sections import Edit, Section, sections
from fluxo.core.models import Change
from fluxo.schema import specs
from fluxo.schema.problems import Path, Problem, Refused, unknown
from runs.models import Workflow
from runs.workflows.section import Workflows, save_workflow
from runs.workflows.spec import WorkflowSpec
from runs.workflows.steps import stand_in
from triggers.definitions import checks
from triggers.models import Hold, Route, Trigger, TriggerState
from triggers.pipeline.plans import Plan, plan_of, preload
from triggers.spec.triggers import RouteSpec, TriggerSpec


def _idle_route(route: Any, place: Path) -> dict[str, Any]:
    return {"filter": "false", "steps": [stand_in(None, place)]}


@sections.register
class Triggers(Section[Trigger]):
    name, singular, order, model, spec = "triggers", "trigger", 70, Trigger, TriggerSpec
    slug_type = TypeAdapter(specs.Slug)
    also_writes = (Route,)
    stand_ins = {"steps": stand_in, "routes": _idle_route}
    is_referred_to = False  # its own check looks both ways at cancel_on

    def read(self, row: Trigger, data: Any) -> dict[str, Any]:
        if isinstance(data, dict) and data.get("enabled") is None and row.pk and not row.removed_at:
            data = {**data, "enabled": row.definition.get("enabled", True)}
        return super().read(row, data)

    def save(self, edit: Edit[Trigger]) -> list[str]:
        trigger, spec = edit.row, TriggerSpec.read(edit.row.definition)
        if trigger.definition == edit.before:
            return []
        if trigger.pk and trigger.kind != spec.kind and edit.before:
            raise Refused(
                Problem(
                    ("kind",), f"This is a trigger of kind {trigger.kind}; another kind needs another slug."
                )
            )
        workflows = [
            _workflow_of(trigger, index, route, edit.actor) for index, route in enumerate(spec.routes)
        ]
        trigger.kind, trigger.environment, trigger.enabled = spec.kind, spec.environment, spec.enabled
        trigger.cancel_on, trigger.expect_every = spec.cancel_on or None, spec.expect_every
        is_new = trigger.pk is None
        trigger.save()
        if not is_new:
            trigger.routes.all().delete()
            # A higher concurrency or throttle, or none, may let queued runs go.
            Hold.objects.filter(trigger=trigger, in_line=True).update(due_at=timezone.now())
        Route.objects.bulk_create(
            Route(trigger=trigger, position=n, workflow_id=pk) for n, pk in enumerate(workflows)
        )
        return []

    def recorded(self, edit: Edit[Trigger], change: Change) -> None:
        edit.row.revision = change
        edit.row.save(update_fields=["revision"])

    def before_checks(self, rows: list[Trigger]) -> None:
        preload({row.pk for row in rows})

    def settle_all(self, edits: list[Edit[Trigger]]) -> None:
        stored = TriggerState.objects.select_for_update().in_bulk([edit.row.pk for edit in edits])
        new = []
        for edit in edits:
            plan = plan_of(edit.row.pk)
            plan.trigger.revision = edit.row.revision  # saves a query
            state = stored.get(edit.row.pk) or TriggerState(trigger=edit.row)
            _reschedule(plan, state, edit.before)
            plan.kind.saved(plan, state, edit.before)
            if edit.row.pk in stored:
                state.save()
            else:
                new.append(state)
        TriggerState.objects.bulk_create(new)

    def check(self, row: Trigger) -> Iterable[Problem]:
        return checks.problems(plan_of(row.pk))

    def organization_changed(self, organization_id: int, before: dict[str, Any]) -> None:
        if before.get("timezone", "UTC") != catalog(organization_id).organization.timezone:
            scheduled = TriggerState.objects.filter(
                trigger__organization=organization_id, next_fire_at__isnull=False
            )
            for state in scheduled.select_for_update(of=["self"]).select_related("trigger"):
                if "timezone" not in state.trigger.definition:
                    _plan_next(plan_of(state.pk), state)
                    state.save(update_fields=["next_fire_at"])

    def remove(self, row: Trigger) -> None:
        row.enabled, row.cancel_on = False, None
        super().remove(row)
        row.routes.all().delete()
        TriggerState.objects.filter(trigger=row).update(next_fire_at=None)


def _workflow_of(trigger: Trigger, index: int, route: RouteSpec, actor: str) -> int:
    """Return the id of a route's workflow. Steps in the route are saved as one."""
    if route.workflow:
        # The workflows are all saved by now, and the cache is this transaction's own.
        named = cache.cached(
            (_workflow_of, trigger.organization_id),
            lambda: dict(Workflows().rows(trigger.organization).values_list("slug", "pk")),
        )
        if route.workflow not in named:
            raise Refused(Problem(("routes", index, "workflow"), unknown("workflow", route.workflow, named)))
        return named[route.workflow]
    workflow, _ = Workflow.objects.get_or_create(
        organization=trigger.organization, slug=f"{trigger.slug}/{index + 1}", inline=True
    )
    parameters = {name: {"type": "Any", "optional": True} for name in _names(route)}
    try:
        workflow.definition = WorkflowSpec.read(
            {"parameters": parameters, "steps": route.data()["steps"]}
        ).data()
    except Refused as refusal:
        raise Refused(*(problem.under("routes", index) for problem in refusal.problems)) from None
    save_workflow(workflow, actor)
    return workflow.pk


def _names(route: RouteSpec) -> Iterator[str]:
    yield from filter(None, (route.parameter, *route.parameters))


def _reschedule(plan: Plan, state: TriggerState, before: dict[str, Any] | None) -> None:
    """Set the next time. An unchanged schedule keeps a time that is due; times while disabled are dropped."""
    old, new = before or {}, plan.trigger.definition
    saved_at = plan.trigger.revision.at if plan.trigger.revision else timezone.now()
    if any(old.get(key) != new.get(key) for key in ("expect_every", "enabled")):
        state.heard_at = saved_at
    if old.get("schedule") != new.get("schedule"):
        state.schedule_set_at = saved_at.replace(microsecond=0)
    if any(old.get(key) != new.get(key) for key in ("schedule", "timezone", "enabled")):
        _plan_next(plan, state)


def _plan_next(plan: Plan, state: TriggerState) -> None:
    state.next_fire_at = None
    if plan.spec.schedule and plan.spec.enabled and state.schedule_set_at:
        state.next_fire_at = next(
            plan.spec.schedule.times_after(timezone.now(), plan.zone, state.schedule_set_at), None
        )
