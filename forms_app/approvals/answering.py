"""Finds the approvals that a person may answer, and records the answers."""

from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from fluxo.schema.problems import Conflict
from forms_app.access import Person, name_of
from forms_app.approvals import notices
from forms_app.approvals.approvers import closed_to, refusal
from forms_app.models import Approval, Outcome
from runs import inbox
from runs.models import Run

LONGEST_COMMENT = 2000


def visible_to(person: Person) -> QuerySet[Approval]:
    return Approval.objects.filter(group__in=person.group_ids).select_related("group", "organization")


def waiting_for(person: Person) -> QuerySet[Approval]:
    """Return the approvals that wait for this person, oldest first."""
    in_time = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    waiting = visible_to(person).filter(in_time, outcome=Outcome.OPEN)
    return waiting.exclude(closed_to(person.user)).order_by("created_at", "key")


def answered_by(person: Person) -> QuerySet[Approval]:
    """Return the approvals that this person answered, newest first."""
    return visible_to(person).filter(answered_by=person.user).order_by("-closed_at", "key")


@transaction.atomic
def answer(approval: Approval, user: Any, outcome: Outcome, comment: str) -> None:
    """Record an answer. Only the first counts, and its sender may repeat it. Raises `Conflict` for any other."""
    # Workers and cancellations take the run's lock too, so none of them can slip in between.
    list(Run.objects.select_for_update().filter(key=approval.run_id).values_list("key"))
    if reason := refusal(approval, user):
        raise Conflict(reason)
    approval.refresh_from_db()
    if (approval.answered_by_id, approval.outcome, approval.comment) == (user.pk, outcome, comment):
        return
    if approval.state != Outcome.OPEN:
        raise Conflict(f"Your answer was not recorded: {_why_closed(approval)}.")
    approval.outcome, approval.comment, approval.closed_at = outcome, comment, timezone.now()
    approval.answered_by, approval.answered_by_name = user, name_of(user)
    approval.save()
    inbox.send([(approval.run_id, approval.key)])
    notices.tell_outcome(approval)


def _why_closed(approval: Approval) -> str:
    if approval.state == Outcome.TIMED_OUT:
        return "the time to answer has passed"
    if approval.state == Outcome.WITHDRAWN:
        return "the request was withdrawn"
    return f"{approval.answered_by_name} {approval.outcome} this first"
