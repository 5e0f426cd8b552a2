"""Finds the first thing that a draft would have done differently in a past run."""

import re
from dataclasses import dataclass
from typing import Any

from fluxo import jsontext
from fluxo.expressions.files import is_file
from runs.actions.base import StepContext
from runs.actions.http.action import Http
from runs.interpreter.records import Kind, Record, State
from runs.models import Run
from runs.offline.driver import Stop
from runs.offline.rerun import Original, Request, Rerun
from runs.workflows.program import Program

_BEFORE_THE_PATH = re.compile(r"^(https?://)?[^/]*")
_CONTENTS = ("json", "form", "multipart", "query", "headers", "body")


@dataclass(frozen=True)
class Difference:
    words: str  # what follows "would have"
    step: str | None
    before: Any  # masked, as is `after`
    after: Any


class Draft(Rerun):
    """Its requests must be the original's, in their order: a result may depend on any request before it."""

    def __init__(self, original: Original, draft: Program, run: Run, parameters: Record | None) -> None:
        super().__init__(original.past, draft, run, parameters)
        self._original = original
        self._other_request: Difference | None = None

    def compare(self) -> tuple[Difference | None, str | None]:
        """Return the difference, if there is one, and why the rest could not be judged, if so."""
        try:
            self.run_to_end()
        except Stop as stop:
            return self._new_failure() or self._other_request, str(stop)
        return self._new_failure() or self._other_end() or self._other_result(), None

    def check(self, request: Request, step: StepContext) -> None:
        expected, name = self._next_request(), request.step
        if expected and (expected.address, expected.action) == (request.address, request.action):
            if _is_same(expected.settings, request.settings):
                return self._check_result(request)
            words, why = _other_settings(expected, request, step), f"the request of `{name}` changed"
        elif expected and any(
            each.address == request.address != expected.address for each in self._original.requests
        ):
            words = f"come to `{name}` without `{expected.step}`"
            why = f"the result of `{name}` may depend on `{expected.step}`"
        else:
            words, why, expected = f"gone on to `{name}`", f"`{name}` has no recorded result", None
        self._other_request = Difference(words, name, expected and expected.shown, request.shown)
        raise Stop(why)

    def _next_request(self) -> Request | None:
        made = len(self.requests)
        return next(iter(self._original.requests[made : made + 1]), None)

    def _check_result(self, request: Request) -> None:
        recorded, then, name = self.past.last[request.address], self.past.program, request.step
        had_trouble = recorded.attempts > 1 or recorded.status == State.FAILED
        if had_trouble and then.steps[name].retries != self.program.steps[name].retries:
            raise Stop(f"an attempt of `{name}` failed, and its `retries` changed")
        for key in request.action.unlisted:
            if self.program.mentions(key) and not then.mentions(key):
                raise Stop(f"the {key} of `{name}` were not recorded")

    def _new_failure(self) -> Difference | None:
        cause, before = self.progress.cause, self._original.progress.cause
        if cause is None or (before and (before.step, before.at) == (cause.step, cause.at)):
            return None
        return Difference(
            f"failed at `{cause.step or 'output'}`", cause.step, _end(self._original), _end(self)
        )

    def _other_end(self) -> Difference | None:
        if (cause := self._original.progress.cause) and not self.progress.cause:
            words = f"succeeded instead of failing at `{cause.step or 'output'}`"
            return Difference(words, cause.step, _end(self._original), _end(self))
        if left_out := self._next_request():
            return Difference(f"left out `{left_out.step}`", left_out.step, left_out.shown, None)
        if not _is_same(self._original.progress.output, self.progress.output):
            return Difference("given another output", None, _end(self._original), _end(self))
        return None

    def _other_result(self) -> Difference | None:
        for address, record in self.records.items():
            before = self._original.records.get(address)
            if record.kind == Kind.ATTEMPT and before and not _is_same(_facts(before), _facts(record)):
                return Difference(
                    f"had another result at `{record.step}`", record.step, _result(before), _result(record)
                )
        return None


def _is_same(one: Any, other: Any) -> bool:
    """Compare as JSON, in which true is not 1."""
    return jsontext.encode(one, sort=True) == jsontext.encode(other, sort=True)


def _facts(record: Record) -> list[Any]:
    return [record.status, record.output, record.error]


def _result(record: Record) -> dict[str, Any]:
    output = record.output if record.shown is None else record.shown
    return {"status": record.status.value, "output": output, "error": record.error}


def _end(rerun: Rerun) -> dict[str, Any]:
    if cause := rerun.progress.cause:
        return {"status": "failed", "step": cause.step, "error": cause.message}
    record = rerun.records.get((Kind.OUTPUT, "", ()))
    return {"status": "succeeded", "output": record and _result(record)["output"]}


def _other_settings(before: Request, after: Request, step: StepContext) -> str:
    # The masked settings name the key, since a key can be a secret too.
    keys = (
        _first_difference(before.shown, after.shown) or _first_difference(before.settings, after.settings)[:1]
    )
    if not (isinstance(after.action, Http) and keys[0] in _CONTENTS):
        return f"given `{after.step}` another `{keys[-1][:60]}`"
    path = _BEFORE_THE_PATH.sub("", step.settings.url).partition("?")[0]
    return f"sent another {keys[-1][:60]} to {path or f'`{after.step}`'}"


def _first_difference(one: Any, other: Any) -> list[str]:
    """Return the keys that lead to it."""
    if isinstance(one, dict) and isinstance(other, dict) and not is_file(one):
        for key in one | other:
            if (key in one) != (key in other) or not _is_same(one[key], other[key]):
                return [key, *_first_difference(one.get(key), other.get(key))]
    return []
