"""What must hold between a workflow and the rest of its organization."""

from collections.abc import Iterator
from typing import Any

from fluxo.core.catalog import Catalog
from fluxo.expressions import Reference
from fluxo.schema.problems import Path, Problem, unknown
from fluxo.schema.references import reference_problem
from fluxo.schema.types import record
from runs.actions.base import actions
from runs.workflows.program import references_of
from runs.workflows.spec import Content, Step

EVENT_SCHEMA = record("id kind trigger time subject depth parent meta")


def steps_of(content: Content) -> Iterator[tuple[Path, Step]]:
    for key in ("steps", "on_failure"):
        yield from (((key, index), step) for index, step in enumerate(getattr(content, key)))


def parameter_problems(content: Content, catalog: Catalog) -> Iterator[Problem]:
    for name, parameter in content.parameters.items():
        if parameter.type not in catalog.types:
            yield Problem(
                ("parameters", name, "type"), unknown("type", parameter.type, catalog.types.schemas)
            )
        elif problems := catalog.types.problems_in(parameter.json_schema):
            yield Problem(("parameters", name), problems[0].message)
        elif parameter.default is not None:
            yield from catalog.types.checker(parameter.json_schema).problems(
                parameter.default, "parameters", name, "default"
            )


def action_problems(content: Content, catalog: Catalog, environment: str | None = None) -> Iterator[Problem]:
    for path, step in steps_of(content):
        problems = actions[step.action].check(step.settings, catalog, environment)
        yield from (problem.under(*path, "with") for problem in problems)


def environment_schema(catalog: Catalog, environment: str | None = None) -> dict[str, Any]:
    rows = [row for slug, row in catalog.environments.items() if environment in (None, slug)]
    return record(" ".join(name for row in rows for name in row.definition.get("variables", {})))


def reference_problems(
    reference: Reference, roots: dict[str, Any], catalog: Catalog, path: Path
) -> Iterator[Problem]:
    if problem := reference_problem(reference, roots, catalog):
        yield problem.under(*path)


def step_roots(catalog: Catalog) -> dict[str, Any]:
    """What a step can read besides its workflow's parameters."""
    return {
        "Item": {},
        "Contact": {},
        "Steps": {},
        "Event": EVENT_SCHEMA,
        "Env": environment_schema(catalog),
        "Run": record("key url started_by error"),
    }


def step_reference_problems(content: Content, catalog: Catalog) -> Iterator[Problem]:
    roots = {name: each.json_schema for name, each in content.parameters.items()} | step_roots(catalog)
    earlier: dict[str, Step] = {}
    for path, step in steps_of(content):
        for field, reference in references_of(step):
            yield from reference_problems(reference, roots, catalog, (*path, *field))
            if reference.starts_at("Steps") and len(reference.path) > 1:
                yield from _step_problems(reference, earlier, (*path, *field))
        earlier[step.name.casefold()] = step


def _step_problems(reference: Reference, earlier: dict[str, Step], path: Path) -> Iterator[Problem]:
    name = str(reference.path[1])
    if (step := earlier.get(name.casefold())) is None:
        yield Problem(path, f"{reference.source}: {unknown('earlier step', name, earlier)}", is_warning=True)
    elif step.when and path[-1] == "when" and reference.path[2:] != ("skipped",):
        yield Problem(
            path, f'{reference.source} is null when the step "{step.name}" is skipped.', is_warning=True
        )
