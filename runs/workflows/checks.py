"""What must hold between a workflow and the rest of its organization."""

from collections.abc import Iterator
from typing import Any

from fluxo.core.catalog import Catalog
from fluxo.expressions import Reference
from fluxo.schema.problems import Path, Problem, unknown
from fluxo.schema.references import reference_problem
from fluxo.schema.types import record
from runs.actions.base import actions
from runs.workflows.references import ReferenceCheck
from runs.workflows.slips import slips_in
from runs.workflows.spec import Content

EVENT_SCHEMA = record("id kind trigger time subject depth parent meta")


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
    for path, step in content.placed_steps():
        problems = actions[step.action].check(step.settings, catalog, environment) if step.action else ()
        yield from (problem.under(*path, "with") for problem in problems)


def environment_schema(catalog: Catalog, environment: str | None = None) -> dict[str, Any]:
    rows = [row for slug, row in catalog.environments.items() if environment in (None, slug)]
    return record(" ".join(name for row in rows for name in row.definition.get("variables", {})))


def reference_problems(
    reference: Reference, roots: dict[str, Any], catalog: Catalog, path: Path
) -> Iterator[Problem]:
    if problem := reference_problem(reference, roots, catalog.types):
        yield problem.under(*path)


def step_roots(catalog: Catalog) -> dict[str, Any]:
    """Return what a step can read besides its workflow's parameters."""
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
    yield from ReferenceCheck(content, catalog).problems(roots)
    yield from slips_in(content, roots)
