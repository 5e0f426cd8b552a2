"""Checks that what a test names is in the files. It reads both as written, since either may have other problems."""

from collections.abc import Collection, Iterator
from typing import Any

from fluxo.schema.problems import Path, Problem, unknown
from runs.actions.base import actions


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


def _entries(document: dict[str, Any], section: str) -> dict[str, dict[str, Any]]:
    entries = document[section] if isinstance(document.get(section), dict) else {}
    return {name: entry if isinstance(entry, dict) else {} for name, entry in entries.items()}


def _maps(holder: dict[str, Any], *keys: str) -> list[dict[str, Any]]:
    lists = (holder[key] for key in keys if isinstance(holder.get(key), list))
    return [each for elements in lists for each in elements if isinstance(each, dict)]


def _steps_in(holder: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for step in _maps(holder, "steps", "on_failure"):
        yield step
        yield from _steps_in(step)


def _may_have_effect(step: dict[str, Any]) -> bool:
    action = actions.get(str(step.get("action")))
    return action.effect != "none" if action else "steps" not in step


class Names:
    def __init__(self, document: dict[str, Any]) -> None:
        triggers, workflows = _entries(document, "triggers"), _entries(document, "workflows")
        for slug, trigger in triggers.items():
            routes = enumerate(_maps(trigger, "routes"), 1)
            workflows |= {f"{slug}/{number}": route for number, route in routes if "steps" in route}
        steps = [step for each in workflows.values() for step in _steps_in(each)]
        self._steps = {str(step.get("name")) for step in steps}
        self._with_effect = {str(step.get("name")) for step in steps if _may_have_effect(step)}
        scheduled = [slug for slug, trigger in triggers.items() if trigger.get("schedule")]
        self._known: dict[tuple[str, ...], tuple[str, Collection[str]]] = {
            ("events", "*", "trigger"): ("trigger", triggers),
            ("events", "*", "channel"): ("channel", _entries(document, "channels")),
            ("schedules",): ("trigger with a schedule", scheduled),
            ("schedules", "*"): ("trigger with a schedule", scheduled),
            ("expect", "runs", "*", "trigger"): ("trigger", triggers),
            ("expect", "runs", "*", "workflow"): ("workflow", workflows),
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
