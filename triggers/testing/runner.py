"""Runs the tests of a document, and words their failures."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fluxo import jsontext
from fluxo.core.catalog import catalog
from fluxo.core.models import Organization
from fluxo.masking import Masker
from fluxo.schema import specs
from fluxo.schema.problems import Problem, Refused
from runs.actions.base import Action
from runs.offline.driver import Stop
from triggers.models import Trigger
from triggers.pipeline import Plan, plan_of
from triggers.pipeline.plans import preload
from triggers.testing import sandbox
from triggers.testing.matching import ABSENT, Mismatch, mismatches
from triggers.testing.names import Names
from triggers.testing.spec import SECTION, Test, form_problems
from triggers.testing.workers import NoResult
from triggers.testing.world import World

_LONGEST_VALUE = 2000
_MOST_FAILURES = 20


@dataclass(frozen=True)
class Outcome:
    name: str
    failures: list[Problem]
    seconds: float


def run_tests(document: dict[str, Any]) -> list[Outcome]:
    """Raise `Refused` with every problem if a definition or a test is wrong."""
    tests = document.get(SECTION) or {}
    if not isinstance(tests, dict):
        raise Refused(Problem((SECTION,), "This must be a map by name."))
    names = Names(document)
    problems = [
        each.under(SECTION, name)
        for name, test in tests.items()
        for each in (*form_problems(test), *names.problems(test))
    ]
    with sandbox.sandbox():
        try:
            organization = sandbox.load({key: value for key, value in document.items() if key != SECTION})
        except Refused as refusal:
            raise Refused(*refusal.problems, *problems) from None
        if problems:
            raise Refused(*problems)
        plans = _plans_of(organization)
        return [_outcome(organization, plans, name, test) for name, test in tests.items()]


def _plans_of(organization: Organization) -> dict[str, Plan]:
    keys = dict(Trigger.objects.filter(organization=organization).order_by("pk").values_list("slug", "pk"))
    preload(set(keys.values()))
    return {slug: plan_of(pk) for slug, pk in keys.items()}


def _outcome(
    organization: Organization, plans: dict[str, Plan], name: str, written: dict[str, Any]
) -> Outcome:
    began, test, known = time.monotonic(), Test.read(written), catalog(organization.pk)
    mask = Masker(secret for each in known.environments for secret in known.variables(each).mask.secrets)
    with sandbox.fresh_start():
        world = World(organization, plans, test)
        failures = _play(world, test) or list(_unmet(world, written.get("expect") or {}, mask))
    failures = [
        Problem((SECTION, name, *each.path), mask(each.message)) for each in failures[:_MOST_FAILURES]
    ]
    return Outcome(name, failures, time.monotonic() - began)


def _play(world: World, test: Test) -> list[Problem]:
    for index, event in enumerate(test.events):
        try:
            world.play(event)
        except NoResult as stop:
            return [Problem(("results",), str(stop))]
        except Stop as stop:
            return [Problem(("events", index), str(stop))]
        except Refused as refusal:
            return [problem.under("events", index) for problem in refusal.problems]
    return []


def _unmet(world: World, written: dict[str, Any], mask: Masker) -> Iterator[Problem]:
    expected = {key: value for key, value in written.items() if value is not None}
    calls = world.workers.calls
    if len(expected.get("calls", ())) == len(calls) > 0:
        expected["calls"] = [
            _with_lists(own, call[0]) for own, call in zip(expected["calls"], calls, strict=True)
        ]
    got: dict[str, Any] = {
        "verdicts": [fate.verdict.value for fate in world.pipeline.fates.values()],
        "runs": [driver.outcome() for driver in world.workers.runs.values()],
        "calls": [request for _, request in calls],
    }
    for each in mismatches(expected, got):
        lines = [f"expected: {_shown(each.expected, mask)}", f"got:      {_shown(_brief(each), mask)}"]
        yield Problem(("expect", *each.path), "\n".join(["", *lines, *_reasons(each, world, got["runs"])]))


def _with_lists(expected: dict[str, Any], action: Action) -> dict[str, Any]:
    """A setting such as `to` takes one value in place of a list, and so does the test of it."""
    fields = action.Settings.model_fields.items()
    lists = {field.alias or name for name, field in fields if specs.OneOrMore in field.metadata}
    return {
        key: [value] if key in lists and not isinstance(value, list | None) else value
        for key, value in expected.items()
    }


def _brief(mismatch: Mismatch) -> Any:
    if mismatch.path == ("runs",):
        return [{key: run[key] for key in ("workflow", "status")} for run in mismatch.got]
    return mismatch.got


def _shown(value: Any, mask: Masker) -> str:
    text = "(nothing)" if value is ABSENT else jsontext.dumps(mask(value))
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _reasons(mismatch: Mismatch, world: World, runs: list[Any]) -> list[str]:
    """Return what Fluxo itself says about the event or the run that went another way."""
    fates = list(world.pipeline.fates.values())
    match mismatch.path:
        case ("verdicts", int(index)):
            return [fates[index].reason]
        case ("runs",):
            return list(dict.fromkeys(fate.reason for fate in fates if fate.verdict != "started"))[:3]
        case ("runs", int(index), "status") if error := runs[index]["error"]:
            return [f"It failed at {error['step'] or 'output'}: {error['message']}"]
        case ("runs", int(), "status") if mismatch.got == "waiting":
            return ["To end a wait or a backoff, move the clock with an event such as {after: 1h}."]
    return []
