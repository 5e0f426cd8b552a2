"""Follows a stored event to its end: through its hold, its run, and its duplicates and replays.

An event's reason was written when it was decided. Where it speaks of a state that has changed since, such as a
run that was held, the explanation says what became of that.
"""

import re
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from fluxo.core.models import Change
from fluxo.db.keys import short
from fluxo.expressions import show
from runs.models import Run, Status, TakenEvent
from runs.report import report_of
from triggers import search
from triggers.insight.explain.explanation import Explanation
from triggers.models import Event, Hold, Verdict
from triggers.pipeline import plan_of, waits
from triggers.pipeline.decide import ONLY_AWAITED
from triggers.spec.kinds import kinds

MOST_OTHERS = 10
_OVERDUE_AFTER = timedelta(minutes=1)
_SEARCHED_BACK = 50
_RESUMED_TOLD = 3
_VERSION = re.compile(r", (version \d+|draft)")
_HELD_UNTIL = re.compile(r"a run is held until [\w :]+\.")


def latest(*candidates: QuerySet[Event]) -> Explanation | None:
    """Explain the newest event of all the candidates, and list the ones before it."""
    keys = {key for each in candidates for key in each.order_by("-key").values_list("key")[: MOST_OTHERS + 1]}
    wanted = [key for (key,) in sorted(keys, reverse=True)[: MOST_OTHERS + 1]]
    if not (found := list(Event.objects.filter(key__in=wanted).order_by("-key"))):
        return None
    explanation = explain_event(found[0])
    explanation.others = found[1:]
    return explanation


def explain_event(event: Event) -> Explanation:
    explanation = _outcome(event)
    if event.verdict == Verdict.DUPLICATE:
        explanation.summary = _with_first(event)
    elif event.verdict == Verdict.LIMITED:
        explanation.summary = _with_reservation(event)
    _add_resumed_runs(explanation, event)
    explanation.summary += _as_replay(event) + _last_replay(event) + _earlier_version(event)
    explanation.trigger, explanation.trigger_run = event.trigger, event.trigger_run
    explanation.change = Change.objects.filter(pk=event.revision or 0).first()
    return explanation


def _outcome(event: Event) -> Explanation:
    explanation = Explanation(event.reason, event.verdict, list(event.trace), event=event)
    if run := Run.objects.filter(key=event.run).first() if event.run else None:
        outcome = _of_run(run)
        started = _VERSION.sub("", event.reason.partition(". ")[0]).rstrip(".")
        explanation.run, explanation.summary = run, f"{started}, which {outcome}"
        passed = run.status not in (Status.FAILED, Status.CANCELLED)
        explanation.trace = [*event.trace, {"stage": "run", "passed": passed, "detail": f"The run {outcome}"}]
    elif event.run:
        explanation.summary += " The run's own history is pruned."
    elif event.verdict == Verdict.HELD and _is_overdue(event):
        explanation.summary += " It is due, and no worker has taken it yet."
    return explanation


def _add_resumed_runs(explanation: Explanation, event: Event) -> None:
    """Tell of the runs whose `wait_for` took the event. For an event without a route, they are the whole story."""
    taken = TakenEvent.objects.filter(event=event.key)
    resumed = Run.objects.filter(key__in=taken.values("run")).select_related("workflow").order_by("-key")
    if not (runs := list(resumed[:_RESUMED_TOLD]) if event.subject_key else []):
        if event.reason == ONLY_AWAITED:
            explanation.summary += " No run that is on record has taken this one."
        return
    said = [f"Resumed run {short(run.key)} of {run.workflow.slug}, which {_of_run(run)}" for run in runs]
    if more := taken.count() - len(runs):
        said.append(f"It resumed {more:,} more.")
    told = " ".join(said)
    explanation.trace = [*explanation.trace, {"stage": "wait_for", "passed": True, "detail": told}]
    if event.verdict == Verdict.NO_ROUTE:
        explanation.summary = f"{told} It started no run of its own: {event.reason.partition(': ')[2]}"
    else:
        explanation.summary += f" {told}"
    explanation.run = explanation.run or runs[0]


def _is_overdue(event: Event) -> bool:
    return Hold.objects.filter(pk=event.key, due_at__lt=timezone.now() - _OVERDUE_AFTER).exists()


def _of_run(run: Run) -> str:
    if not run.retried:
        return _state_of(run)
    times = "once" if run.retried == 1 else f"{run.retried} times"
    return f"failed, was retried {times}, and then {_state_of(run)}"


def _state_of(run: Run) -> str:
    if run.status == Status.CANCELLED:
        return f"was cancelled by {run.context.get('cancelled_by')}."
    if error := run.error:
        where = f" at step {error['step']}" if error["step"] else ""
        element = f", at index {error['index']} of its loop" if "index" in error else ""
        return f"failed{where}{element}: {error['message']}"
    if run.finished_at:
        return "succeeded."
    # A block is listed before its steps and shares their status, so the last one is the step itself.
    steps = {step["status"]: step for step in report_of(run).steps}
    if step := steps.get("retrying"):
        return f"will try step {step['name']} again: {step['error']}"
    if stranded := waits.stranded_at(run):
        name, slug = stranded
        return f"waits at step {name} for ever, since the trigger {slug} was removed. Add it again, or cancel the run."
    if run.status == Status.WAITING and (step := steps.get("waiting")):
        return f"waits at step {step['name']}."
    return f"is {run.status}."


def _with_first(duplicate: Event) -> str:
    """Add what became of the first event with this id."""
    reason = duplicate.reason.replace("which got the verdict held", "which was held at the time")
    if not (first := Event.objects.filter(key__in=[duplicate.duplicate_of]).first()):
        return f"{reason} That one's history is pruned."
    outcome, replayed = _outcome(first), _last_replay(first)
    _add_resumed_runs(outcome, first)
    run = outcome.run
    if run and run.status == Status.SUCCEEDED and f"started run {short(run.key)}" in reason:
        return f"{reason} That run {_of_run(run)}{replayed}"
    return f"{reason} That one: {outcome.summary}{replayed}"


def _earlier_version(event: Event) -> str:
    """For a version of an item that started nothing, tell of the last one that did."""
    kind, item_id = kinds.get(event.trigger.kind), event.event_id.rpartition("@")[0]
    has_versions = kind and kind.versions_ids and event.trigger.definition.get("with", {}).get("version")
    if event.run or event.verdict == Verdict.DUPLICATE or not (has_versions and item_id):
        return ""
    earlier = search.versions_of(item_id, [event.trigger_id]).filter(key__lt=event.key, run__isnull=False)
    for each in earlier.order_by("-key")[:_SEARCHED_BACK].iterator(5):
        if each.event_id != event.event_id and each.event_id.rpartition("@")[0] == item_id:
            return f" An earlier version, {show(each.event_id)}: {_outcome(each).summary}"
    return ""


def _with_reservation(limited: Event) -> str:
    """Add what became of the held run that had used up the limit, if one had."""
    if not (held := _held_before(limited)):
        return _HELD_UNTIL.sub("a run was held at the time.", limited.reason)
    reason = limited.reason
    if held.verdict != Verdict.HELD:
        reason = _HELD_UNTIL.sub("a run was held at the time.", reason)
    return f"{reason} The held run of the event {show(held.event_id)}: {_outcome(held).summary}"


def _held_before(limited: Event) -> Event | None:
    """Return the subject's last event that got past the limits before this one, if its run was held."""
    if limited.subject_key:
        own = search.by_index(Q(subject_key=limited.subject_key), trigger=limited.trigger_id)
    else:
        own = Event.objects.filter(trigger=limited.trigger_id)
    earlier = own.filter(key__lt=limited.key).exclude(verdict__in=[Verdict.LIMITED, Verdict.DUPLICATE])
    for event in earlier.order_by("-key")[:_SEARCHED_BACK].iterator(5):
        if any(stage["stage"] == "hold" for stage in event.trace):
            return event
        if event.verdict == Verdict.STARTED:
            break
    return None


def _asked(replay: Event) -> str:
    return f"at {plan_of(replay.trigger_id).clock(replay.created_at)} by {replay.trigger_run.actor}"


def _as_replay(event: Event) -> str:
    if not event.replay_of:
        return ""
    original = Event.objects.filter(key=event.replay_of).first()
    at_first = f" At first: {_outcome(original).summary}" if original else ""
    return f" This was a replay, asked for {_asked(event)}.{at_first}"


def _last_replay(event: Event) -> str:
    replay = Event.objects.filter(replay_of=event.key).order_by("-key").first()
    return f" It was replayed {_asked(replay)}: {_outcome(replay).summary}" if replay else ""
