"""Who may answer an approval: today's members of its group, except whoever asked, or must not answer twice."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet

from forms_app.models import Approval, Submission
from runs.models import Run
from triggers.models import Event


def members_of(approval: Approval) -> QuerySet[User]:
    in_group = {"memberships__groups": approval.group_id, "memberships__groups__removed_at": None}
    return User.objects.filter(is_active=True, **in_group).order_by("pk")


def refusal(approval: Approval, user: Any) -> str | None:
    """Say why this member of the group may not answer, if that is so."""
    this = Approval.objects.filter(key=approval.key)
    if this.filter(_asked_by(user)).exists():
        return "You cannot answer your own request, so someone else has to answer it."
    if approval.new_approver and this.filter(_answered_before(user)).exists():
        return "You answered an earlier question about this, so someone else has to answer this one."
    return None


def closed_to(user: Any) -> Q:
    return _asked_by(user) | _answered_before(user)


def _answered_before(user: Any) -> Q:
    others = Approval.objects.filter(run=OuterRef("run"), answered_by=user).exclude(key=OuterRef("key"))
    return Q(new_approver=True) & Q(Exists(others))


def _asked_by(user: Any) -> Q:
    """Match a user's own requests. An approval names one submitter, but the run of a batch has several."""
    sent = Submission.objects.filter(user=user).values("event")
    runs = Event.objects.filter(Q(key__in=sent) | Q(replay_of__in=sent)).values("run")
    # Children have the event of the run that started them.
    events = Run.objects.filter(key__in=runs).values("event")
    return Q(submitter_id=user.pk) | Q(Exists(Run.objects.filter(key=OuterRef("run"), event__in=events)))
