"""What must hold between a trigger and the rest of its organization."""

from collections.abc import Iterator
from typing import Any

from fluxo import expressions
from fluxo.core.definitions import cache
from fluxo.core.variables import credential_named_by
from fluxo.schema import slips, specs
from fluxo.schema.problems import Path, Problem, unknown
from runs.models import Workflow
from runs.workflows import checks as workflow_checks
from runs.workflows.program import Program
from runs.workflows.section import content_problems
from triggers.models import Route, Trigger
from triggers.pipeline import waits
from triggers.pipeline.plans import Plan, RoutePlan
from triggers.spec.kinds import kinds


def problems(plan: Plan) -> Iterator[Problem]:
    spec, known = plan.spec, plan.catalog
    if spec.environment not in known.environments:
        yield Problem(("environment",), unknown("environment", spec.environment, known.environments))
        return
    if spec.credential:
        found = known.credential_problems(spec.credential, plan.kind.credential_types, spec.environment)
        yield from (problem.under("credential") for problem in found)
    for index, route in enumerate(plan.routes):
        yield from (problem.under("routes", index) for problem in _route_problems(plan, route))
    yield from _reference_problems(plan)
    yield from _slips(plan)
    yield from _cancel_problems(plan)
    yield from _awaited_problems(plan)
    yield from plan.kind.check(plan)


def _route_problems(plan: Plan, route: RoutePlan) -> Iterator[Problem]:
    workflow = route.workflow
    if workflow.removed_at:
        yield Problem(("workflow",), f'The workflow "{workflow.slug}" would be gone.')
    elif not route.program:
        yield Problem(
            ("workflow",),
            f'"{workflow.slug}" has no published version yet, so nothing can start.',
            is_warning=True,
        )
    elif workflow.inline:
        yield from content_problems(route.program.content, workflow.organization_id)
    else:
        yield from _parameter_problems(plan, route, route.program)
    if route.program:
        yield from _batch_problems(plan, route, route.program)
        for problem in _environment_problems(plan, route.program):
            yield (
                problem
                if workflow.inline
                else Problem(("workflow",), f"{workflow.slug}.{problem}", problem.is_warning)
            )
    if not (plan.kind.is_rule or workflow.inline or workflow.definition.get("several_triggers")):
        yield from _second_trigger(plan, route)


def _environment_problems(plan: Plan, program: Program) -> list[Problem]:
    """Return the steps' problems in this environment, without the errors that the workflow's own check tells."""
    found = list(workflow_checks.action_problems(program.content, plan.catalog, plan.spec.environment))
    told = set(workflow_checks.action_problems(program.content, plan.catalog)) if found else ()
    return [problem for problem in found if problem.is_warning or problem not in told]


def _batch_problems(plan: Plan, route: RoutePlan, program: Program) -> Iterator[Problem]:
    if not plan.spec.batch:
        return
    if (name := route.spec.parameter) is None:
        lost = "Without a `parameter` for the list, the run sees only the last item of its batch."
        yield Problem((), lost, is_warning=True)
    elif parameter := program.content.parameters.get(name):
        allowed = plan.catalog.types.resolve(parameter.json_schema).get("type", "array")
        if "array" not in allowed:
            message = f"A batch gives {name} a list of items, and its type {parameter.type} is no list."
            yield Problem(("parameter",), message)


def _first_triggers(organization_id: int) -> dict[tuple[int, str], str]:
    """Return by workflow and environment the trigger that was saved first, whatever its name. Rules do not count."""

    def load() -> dict[tuple[int, str], str]:
        routes = Route.objects.filter(trigger__organization=organization_id).order_by("-trigger__revision")
        routes = routes.exclude(trigger__kind__in=[kind.name for kind in kinds if kind.is_rule])
        rows = routes.values_list("workflow", "trigger__environment", "trigger__slug")
        return {(workflow, environment): slug for workflow, environment, slug in rows}

    return cache.cached((_first_triggers, organization_id), load)


def _second_trigger(plan: Plan, route: RoutePlan) -> Iterator[Problem]:
    first = _first_triggers(plan.trigger.organization_id).get((route.workflow.pk, plan.spec.environment))
    if first not in (None, plan.trigger.slug):
        yield Problem(
            ("workflow",),
            f'"{route.workflow.slug}" already has the trigger "{first}" in {plan.spec.environment}. '
            "If it should have both, set several_triggers: true on the workflow.",
        )


def _parameter_problems(plan: Plan, route: RoutePlan, program: Program) -> Iterator[Problem]:
    declared, spec = program.content.parameters, route.spec
    named: dict[str, Path] = {name: ("parameters", name) for name in spec.parameters}
    if spec.parameter:
        named[spec.parameter] = ("parameter",)
    for name, path in named.items():
        if name not in declared:
            yield Problem(path, unknown("parameter", name, declared, f"The workflow {route.workflow.slug}"))
    fixed = {name: value for name, value in spec.parameters.items() if "{" not in str(value)}
    for problem in program.bind(route.converted(fixed))[1]:
        name = str(problem.path[0])
        if fixed.get(name) is not None:
            yield problem.under("parameters")
        elif (name not in named or name in fixed) and not plan.kind.fills_parameters:
            yield Problem(
                (),
                f"{route.workflow.slug} needs its parameter {name}: name it in `parameter` or `parameters`.",
            )


def roots_of(plan: Plan, route: RoutePlan | None = None) -> dict[str, Any]:
    """Return what a trigger's expressions can read, each with its schema as far as it is known."""
    item = plan.kind.item_schema if not plan.spec.items else {}
    candidates = [route] if route else plan.routes
    if not item and len(candidates) == 1:
        item = plan.item_schema_of(candidates[0])
    roots = {
        "Item": item,
        "Event": workflow_checks.EVENT_SCHEMA,
        "Env": workflow_checks.environment_schema(plan.catalog, plan.spec.environment),
    }
    return roots | dict.fromkeys(plan.item_names, item) | ({"Contact": {}} if plan.kind.is_rule else {})


def _reference_problems(plan: Plan) -> Iterator[Problem]:
    variables = plan.catalog.environments[plan.spec.environment].definition.get("variables", {})
    secret = {name.casefold() for name, value in variables.items() if credential_named_by(value)}
    for path, reference in plan.references():
        route = plan.routes[int(path[1])] if path[0] == "routes" else None
        roots = roots_of(plan, route) | ({"Item": plan.kind.item_schema} if path == ("items",) else {})
        yield from workflow_checks.reference_problems(reference, roots, plan.catalog, path)
        if path[-1] not in ("condition", "filter") and _reads_any(reference, secret):
            yield Problem(
                path,
                f"{reference.source} is secret, and this value would be stored. Read it in a step instead.",
            )


def _slips(plan: Plan) -> Iterator[Problem]:
    templates = dict(specs.templates(plan.spec))
    conditions: dict[Path, str | None] = {("condition",): plan.spec.condition}
    for index, route in enumerate(plan.spec.routes):
        templates["routes", index, "parameters"] = route.parameters
        conditions["routes", index, "filter"] = route.filter
    computed = [(path, expressions.parse(source)) for path, source in conditions.items() if source]
    roots = [*expressions.RESERVED_NAMES, *plan.item_names, "Page", "Cursor"]
    for path, structure in templates.items():
        yield from (problem.under(*path) for problem in slips.double_braces(structure, roots))
        computed += [(path, each) for each in expressions.placeholders_in(structure)]
    for path, expression in computed:
        yield from (problem.under(*path) for problem in slips.item_for_each(expression))


def _reads_any(reference: expressions.Reference, variables: set[str]) -> bool:
    if not (variables and reference.starts_at("Env")):
        return False
    return len(reference.path) == 1 or str(reference.path[1]).casefold() in variables


def _cancel_problems(plan: Plan) -> Iterator[Problem]:
    if not (plan.spec.cancel_on or plan.cancels):
        return
    organization = plan.trigger.organization_id
    triggers = Trigger.objects.filter(organization=organization, removed_at=None)
    if not (plan.spec.subject or plan.kind.is_rule):
        yield Problem(
            ("subject",), "Both triggers of a cancel_on need a subject, to tell whose run is cancelled."
        )
    for index, slug in enumerate(plan.spec.cancel_on):
        if slug == plan.trigger.slug:
            yield Problem(("cancel_on", index), "A trigger cannot cancel its own runs; debounce does that.")
        elif (other := triggers.filter(slug=slug).first()) is None:
            slugs = triggers.values_list("slug", flat=True)
            yield Problem(("cancel_on", index), unknown("trigger", slug, slugs))
        elif not (other.definition.get("subject") or kinds[other.kind].is_rule):
            yield Problem(
                ("cancel_on", index), f'"{slug}" needs a subject too, to tell whose run is cancelled.'
            )
    related = triggers.filter(slug__in=[*plan.spec.cancel_on, *plan.cancels.values()])
    for other in related.exclude(environment=plan.spec.environment):
        yield Problem(
            ("environment",), f'cancel_on links this to "{other.slug}", which is in {other.environment}.'
        )


def _awaited_problems(plan: Plan) -> Iterator[Problem]:
    organization, slug = plan.trigger.organization_id, plan.trigger.slug
    if plan.spec.subject or plan.kind.is_rule or slug not in waits.ever_awaited(organization):
        return
    for workflow in Workflow.objects.filter(organization=organization, removed_at=None, inline=False):
        if slug in waits.triggers_awaited_by(workflow.definition):
            said = f"The workflow {workflow.slug} waits for this trigger's events, so it needs a subject."
            yield Problem(("subject",), said)
