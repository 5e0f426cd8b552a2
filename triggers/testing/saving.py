"""Writes the test that reproduces a run. Every step with an effect gets its last recorded result."""

from datetime import timedelta
from typing import Any

from fluxo import jsontext
from fluxo.core.catalog import catalog
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.definitions.yaml_file import dump
from fluxo.db.keys import short
from fluxo.masking import MASK
from fluxo.schema.problems import Conflict
from runs.actions.http.action import Http
from runs.files.showing import with_contents
from runs.interpreter.records import Kind, Record, State
from runs.models import Run, Status
from runs.offline.driver import Stop
from runs.offline.rerun import Original, Past, Request
from triggers.models import Event
from triggers.pipeline import Incoming, Plan, plan_of
from triggers.testing.spec import SECTION


def can_be_saved(run: Run) -> bool:
    return bool(run.event and not run.parent_run and run.status in (Status.SUCCEEDED, Status.FAILED))


def as_test(run: Run) -> str:
    """Return YAML, with secrets masked. Raises `Conflict` if the run cannot be reproduced."""
    if not can_be_saved(run):
        raise Conflict("Only a run that a trigger started, and that has succeeded or failed, makes a test.")
    try:
        original = Original(Past(run))
        original.run_to_end()
        mask = catalog(run.organization_id).variables(run.environment).mask
    except CredentialError as error:
        raise Conflict(str(error)) from None
    except Stop:
        raise Conflict(
            "Its version no longer gives what is on record, as after a change to a variable."
        ) from None
    events = _events(run, original)
    # The keys of the run and its event are new in every test, so a mask stands for them.
    expect = mask.plus([str(run.key), str(run.event)])(_expect(original))
    test = {"events": mask(events), "schedules": [], "results": _results(original), "expect": expect}
    return dump({SECTION: {f"run-{short(run.key)}": jsontext.normalise(test)}})


def _events(run: Run, original: Original) -> list[dict[str, Any]]:
    assert run.finished_at
    plan = plan_of(run.group)
    if run.event is None or (own := Event.objects.filter(key=run.event).first()) is None:
        raise Conflict("Its event is no longer on record.")
    batch = Event.objects.filter(trigger=run.group, subject_key=own.subject_key, run=run.key).order_by("key")
    reads_meta = (
        original.program.mentions("meta") or "meta" in jsontext.dumps(plan.trigger.definition).casefold()
    )
    events, now = list[dict[str, Any]](), None
    for row in batch if plan.spec.batch else [own]:
        event = Incoming.of(row)
        time = min(event.time or row.created_at, row.created_at)
        if now is None or time > now:
            events.append({"at": (now := time).isoformat()})
        events.append(_event(plan, event, run, reads_meta))
    return [*events, {"at": (run.finished_at + timedelta(seconds=1)).isoformat()}]


def _event(plan: Plan, event: Incoming, run: Run, reads_meta: bool) -> dict[str, Any]:
    contact = dict(event.contact or {})
    written = {
        "trigger": plan.trigger.slug,
        "item": event.item,
        "id": event.id,
        "parent": event.parent,
        "meta": event.meta if reads_meta else None,
        "by": run.context.get("started_by"),
        "contact": contact.pop("id", None),
        "join": contact.pop("audiences", None) or None,
        "attributes": contact or None,
    }
    return {key: value for key, value in written.items() if value is not None}


def _results(original: Original) -> dict[str, Any]:
    results: dict[str, list[Any]] = {}
    for request in original.requests:
        if request.action.effect != "none":
            results.setdefault(request.step, []).append(_result(request, original))
    shown = {step: own[0] if len(own) == 1 else own for step, own in results.items()}
    return dict(with_contents(original.run, shown))


def _result(request: Request, original: Original) -> dict[str, Any]:
    record = original.past.last[request.address]
    result = dict(output) if isinstance(output := _shown(record), dict) else {}
    if isinstance(request.action, Http):  # these two are long, and seldom read
        unread = {"headers"} | ({"text"} if result.get("json") is not None else set())
        result = {
            key: value for key, value in result.items() if key not in unread or original.program.mentions(key)
        }
    if record.status == State.FAILED and not (record.error or "").startswith("`fail_if`"):
        result["fails"] = record.error
    return result


def _shown(record: Record) -> Any:
    return record.output if record.shown is None else record.shown


def _expect(original: Original) -> dict[str, Any]:
    """The clock and the count of attempts are not the same in the test, so what may hold them is left out."""
    is_steady = not any(map(original.program.mentions, ("now(", "error.attempts")))
    run: dict[str, Any] = {"workflow": original.program.workflow.slug, "status": original.status.value}
    if cause := original.progress.cause:
        run["error"] = {"step": cause.step}
    elif output := original.records.get((Kind.OUTPUT, "", ())):
        run["output"] = _shown(output) if is_steady else MASK
    calls = [
        {"step": each.step} | (each.shown if is_steady else {})
        for each in original.requests
        if each.action.makes_call
    ]
    return {"runs": [run], "calls": with_contents(original.run, calls)}
