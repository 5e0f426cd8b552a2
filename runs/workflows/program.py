"""A workflow's version, compiled for running."""

from functools import cached_property
from typing import Any

from fluxo import expressions
from fluxo.core.catalog import catalog
from fluxo.core.definitions import cache
from fluxo.schema.problems import Path, Problem, Refused
from fluxo.schema.types import Checker
from runs.actions.base import actions
from runs.models import Version
from runs.workflows.references import references_of
from runs.workflows.spec import Content


class Program:
    def __init__(self, version: Version) -> None:
        self.version = version
        self.workflow = version.workflow
        self.content = Content.read(version.definition)
        self.sequence = [*self.content.steps, *self.content.on_failure]
        self.steps = {step.name: step for _, step in self.content.placed_steps()}
        self.first_queue = next(actions[step.action].queue for step in self.steps.values() if step.action)
        read = [reference for step in self.steps.values() for _, reference in references_of(step)]
        self.paths = [each.path for each in (*read, *expressions.references_in(self.content.output))]
        self._types = catalog(self.workflow.organization_id).types

    @cached_property
    def _checkers(self) -> dict[str, Checker]:
        return {name: self._types.checker(each.json_schema) for name, each in self.content.parameters.items()}

    def part_read(self, value: Any, *at: str) -> Any:
        """Return what the steps read of the value at this path.

        A run freezes no more, or a batch would be copied per item.
        """
        return _pick({"": value}, [("", *path[len(at) :]) for path in self.paths if _leads_to(path, at)]).get(
            ""
        )

    def bind(self, given: dict[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
        """Return the parameters of a run: what was given, else the defaults; and where they do not fit."""
        values, problems = {}, []
        for name, parameter in self.content.parameters.items():
            values[name] = parameter.default if given.get(name) is None else given[name]
            if values[name] is not None:
                problems += self._checkers[name].problems(values[name], name)
            elif parameter.required and not (name in given and parameter.type == "Any"):
                problems.append(Problem((name,), "This is required."))
        return values, problems


def _leads_to(path: Path, at: Path) -> bool:
    return all(str(one).casefold() == str(other).casefold() for one, other in zip(path, at, strict=False))


def _pick(value: Any, paths: list[Path]) -> Any:
    if () in paths or not isinstance(value, dict):
        return value
    below = {key: [path[1:] for path in paths if _leads_to(path, (key,))] for key in value}
    return {key: _pick(value[key], rest) for key, rest in below.items() if rest}


def program(version_id: int) -> Program:
    return cache.cached((Program, version_id), lambda: Program(_versions().get(pk=version_id)))


def preload(version_ids: set[int]) -> None:
    known = cache.entries()
    if missing := [pk for pk in version_ids if (Program, pk) not in known]:
        for version in _versions().filter(pk__in=missing):
            try:
                known[Program, version.pk] = Program(version)
            except Refused:  # whoever needs this one is told why
                continue


def _versions() -> Any:
    return Version.objects.select_related("workflow")
