"""Who may answer an approval: today's members of its group, except whoever asked."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet

from forms_app.models import Approval, Submission
from runs.models import Run
from triggers.models import Event


def members_of(approval: Approval) -> QuerySet[User]:
    in_group = {"memberships__groups": approval.group_id, "memberships__groups__removed_at": None}
    return User.objects.filter(is_active=True, **in_group).order_by("pk")


def is_own(approval: Approval, user: Any) -> bool:
    return Approval.objects.filter(asked_by(user), key=approval.key).exists()


def asked_by(user: Any) -> Q:
    """Match a user's own requests. An approval names one submitter, but the run of a batch has several."""
    sent = Submission.objects.filter(user=user).values("event")
    runs = Event.objects.filter(Q(key__in=sent) | Q(replay_of__in=sent)).values("run")
    # Children have the event of the run that started them.
    events = Run.objects.filter(key__in=runs).values("event")
    return Q(submitter_id=user.pk) | Q(Exists(Run.objects.filter(key=OuterRef("run"), event__in=events)))
