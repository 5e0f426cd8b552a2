"""Where submissions stand, in the words of the person who sent them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import F, QuerySet

from forms_app.models import Approval, Outcome, Submission
from runs.models import MAX_DEPTH, Run, Status
from triggers.models import Event, Verdict


@dataclass(frozen=True)
class State:
    label: str
    tone: str  # good, bad, warn, info or plain
    detail: str
    may_change: bool = False


@dataclass(frozen=True)
class Progress:
    submission: Submission
    state: State
    approvals: list[Approval]
    run: UUID | None

    @property
    def sends_mail(self) -> bool:
        return bool(settings.EMAIL_URL)


# An event's own reason is for admins: it can quote conditions and variables.
_BY_VERDICT: dict[str, State] = {
    Verdict.HELD: State("Scheduled", "info", "It was received, and starts later.", may_change=True),
    Verdict.LIMITED: State("Not started", "warn", "This form has been used as often as it may be for now."),
    Verdict.DEBOUNCED: State("Replaced", "plain", "A newer submission took its place."),
    Verdict.CANCELLED: State("Cancelled", "plain", "It was cancelled before it started."),
    Verdict.EXPIRED: State("Expired", "warn", "It could not be started in time."),
    **dict.fromkeys(
        (Verdict.FILTERED, Verdict.NO_ROUTE),
        State("Not started", "warn", "It was received, but these answers do not start anything."),
    ),
}
_FAILED = State("Failed", "bad", "Something went wrong. An administrator can see why, and try it again.")
_GONE = State("No longer on record", "plain", "Its history has been removed.")
_BY_STATUS: dict[str, State] = {
    Status.FAILED: _FAILED,
    Status.CANCELLED: State("Cancelled", "plain", "An administrator cancelled it."),
    Status.SUCCEEDED: State("Done", "good", "It has been handled."),
}
_IN_PROGRESS = State("In progress", "info", "It is being handled. You can leave this page.", may_change=True)
_BY_OUTCOME: dict[str, State] = {
    Outcome.APPROVED: State("Approved", "good", "It was approved, and has been handled."),
    Outcome.REJECTED: State("Rejected", "bad", "It was rejected."),
    Outcome.TIMED_OUT: State("Not answered", "warn", "Nobody answered in time."),
}
_MIXED = State("Answers differ", "warn", "One answer was no, and a later one yes.")


def progress_of(submissions: Sequence[Submission]) -> list[Progress]:
    """Return the progress of each submission, in four queries however many there are."""
    keys = [submission.event_id for submission in submissions if submission.event_id]
    events: dict[UUID | None, tuple[str | None, UUID | None]] = {
        key: (verdict, run)
        for key, verdict, run in Event.objects.filter(key__in=keys).values_list("key", "verdict", "run")
    }
    replays = Event.objects.filter(replay_of__in=keys, run__isnull=False).order_by("key")
    events |= {
        key: (verdict, run) for key, verdict, run in replays.values_list("replay_of", "verdict", "run")
    }
    runs = [run for _, run in events.values() if run]
    rows = list(Run.objects.filter(key__in=runs).values_list("key", "status", "event"))
    statuses: dict[UUID | None, str] = {key: status for key, status, _ in rows}
    run_of = {event: key for key, _, event in rows}  # a child has its parent's event
    approvals: dict[UUID | None, list[Approval]] = defaultdict(list)
    asked = Approval.objects.filter(run__in=_with_children(runs)).annotate(event=F("run__event"))
    for approval in asked.select_related("group").order_by("created_at"):
        approvals[run_of.get(approval.event)].append(approval)
    found = []
    for submission in submissions:
        verdict, run = events.get(submission.event_id, (None, None))
        found.append(
            Progress(submission, _state(verdict, statuses.get(run), approvals[run]), approvals[run], run)
        )
    return found


def _with_children(runs: list[UUID]) -> QuerySet[Any]:
    levels = [Run.objects.filter(key__in=runs).values("key")]
    while len(levels) < MAX_DEPTH:
        levels.append(Run.objects.filter(parent_run__in=levels[-1]).values("key"))
    return levels[0].union(*levels[1:], all=True)


def _state(verdict: str | None, status: str | None, approvals: list[Approval]) -> State:
    if status is None:
        return _GONE if verdict in (None, Verdict.STARTED) else _BY_VERDICT.get(verdict or "", _FAILED)
    if waiting := next((each for each in approvals if each.state == Outcome.OPEN), None):
        return State(
            "Waiting for approval", "warn", f"Someone in {waiting.group} has to answer.", may_change=True
        )
    answers = [each.state for each in approvals if each.state in _BY_OUTCOME]
    if answers and status == Status.SUCCEEDED:
        return _state_after(answers)
    return _BY_STATUS.get(status, _IN_PROGRESS)


def _state_after(answers: list[Outcome]) -> State:
    """Only the workflow knows whether a later yes overrules a no, so the heading does not say."""
    if Outcome.REJECTED not in answers:
        return _BY_OUTCOME[answers[-1]]
    return _MIXED if answers[-1] == Outcome.APPROVED else _BY_OUTCOME[Outcome.REJECTED]
