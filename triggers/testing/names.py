"""Checks that what a test names is in the files. It reads the test as written, which may have other problems."""

from collections.abc import Collection, Iterator
from typing import Any

from fluxo.core.models import Organization
from fluxo.schema.problems import Path, Problem, unknown
from runs.actions.base import actions
from runs.models import Workflow
from runs.workflows.program import program
from triggers.contacts.channels import channels_of
from triggers.pipeline import Plan


def _at(data: Any, path: Path, *keys: str) -> Iterator[tuple[Path, str]]:
    """Yield the texts under these keys, with their paths. The key `*` stands for each element of a list."""
    if not keys:
        if isinstance(data, str):
            yield path, data
    elif keys[0] == "*":
        for index, element in enumerate(data if isinstance(data, list) else ()):
            yield from _at(element, (*path, index), *keys[1:])
    elif isinstance(data, dict):
        yield from _at(data.get(keys[0]), (*path, keys[0]), *keys[1:])


class Names:
    def __init__(self, organization: Organization, plans: dict[str, Plan]) -> None:
        workflows = list(Workflow.objects.filter(organization=organization))
        versions = {pk for each in workflows for pk in (each.published_id, each.draft_id) if pk}
        steps = [step for pk in versions for step in program(pk).steps.values()]
        used = [(step.name, actions[step.action]) for step in steps if step.action]
        self._steps = {step.name for step in steps}
        self._with_effect = {name for name, action in used if action.effect != "none"}
        scheduled = [slug for slug, plan in plans.items() if plan.spec.schedule]
        self._known: dict[tuple[str, ...], tuple[str, Collection[str]]] = {
            ("events", "*", "trigger"): ("trigger", plans),
            ("events", "*", "channel"): ("channel", channels_of(organization.pk)),
            ("schedules",): ("trigger with a schedule", scheduled),
            ("schedules", "*"): ("trigger with a schedule", scheduled),
            ("expect", "runs", "*", "trigger"): ("trigger", plans),
            ("expect", "runs", "*", "workflow"): ("workflow", {each.slug for each in workflows}),
            ("expect", "calls", "*", "step"): ("step", self._steps),
        }

    def problems(self, test: Any) -> Iterator[Problem]:
        for keys, (what, known) in self._known.items():
            for path, name in _at(test, (), *keys):
                if name not in known:
                    yield Problem(path, unknown(what, name, known))
        results = test.get("results") if isinstance(test, dict) else None
        for name in results if isinstance(results, dict) else ():
            if name not in self._steps:
                yield Problem(("results", name), unknown("step", name, self._steps))
            elif name not in self._with_effect:
                yield Problem(("results", name), "This step makes no call, so it works out its own result.")
