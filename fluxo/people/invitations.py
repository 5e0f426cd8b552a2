"""An invitation's link is its signed key, so the database alone gives nobody a way in."""

from uuid import uuid4

from django.conf import settings
from django.contrib.auth.models import User
from django.core import signing
from django.core.mail import EmailMessage
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from fluxo.core import changes
from fluxo.core.access import may
from fluxo.core.models import Group, Member, Role
from fluxo.people import accounts, mail, members
from fluxo.people.models import Invitation
from fluxo.schema.problems import Refused

GONE = "It was used, withdrawn or replaced, or it is more than a week old."


def _signer() -> signing.Signer:
    return signing.Signer(salt="fluxo invitation", sep=".")


def link(invitation: Invitation) -> str:
    return settings.FLUXO_PUBLIC_URL + reverse("invitation", args=[_signer().sign(invitation.key.hex)])


def message(invitation: Invitation) -> EmailMessage:
    return mail.compose("invitation", invitation.email, invitation=invitation, link=link(invitation))


def is_open(invitation: Invitation) -> bool:
    """An invitation also ends with its sender's right to invite."""
    return invitation.expires_at > timezone.now() and may(
        invitation.invited_by, Role.MANAGE, invitation.organization_id
    )


def by_token(token: str) -> Invitation | None:
    try:
        return _first_open(Invitation.objects.filter(key=_signer().unsign(token)))
    except signing.BadSignature:
        return None


def by_email(email: str) -> Invitation | None:
    return _first_open(Invitation.objects.filter(email__iexact=email, account=None).order_by("-pk"))


def _first_open(rows: QuerySet[Invitation]) -> Invitation | None:
    return next(filter(is_open, rows.select_related("organization", "invited_by")), None)


def makes_account(invitation: Invitation) -> bool:
    return invitation.account_id is None and accounts.owner_of(invitation.username) is None


@transaction.atomic
def issue(invitation: Invitation, groups: list[Group]) -> None:
    """Save the invitation in place of an earlier one for that name."""
    earlier = Invitation.objects.filter(organization=invitation.organization)
    earlier.filter(username__iexact=invitation.username).delete()
    invitation.save()
    invitation.groups.set(groups)
    _record(invitation, invitation.invited_by, f"invited with the role {invitation.role}")


@transaction.atomic
def renew(invitation: Invitation, sender: User) -> None:
    """Give the invitation a new link and another week. The earlier link stops working."""
    invitation.key, invitation.invited_by, invitation.expires_at = uuid4(), sender, Invitation().expires_at
    fields = {name: getattr(invitation, name) for name in ("key", "invited_by", "expires_at")}
    if not Invitation.objects.filter(pk=invitation.pk).update(**fields):
        raise Refused("It was accepted or withdrawn meanwhile.")
    _record(invitation, sender, "invited again")


@transaction.atomic
def withdraw(invitation: Invitation, actor: User) -> None:
    if Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        _record(invitation, actor, "invitation withdrawn")


def _record(invitation: Invitation, actor: User, summary: str) -> None:
    changes.record(
        invitation.organization, changes.MEMBERS, invitation.username, actor.username, summary=summary
    )


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """Make the user a member. An unsaved one gets an account first."""
    if not Invitation.objects.select_for_update().filter(key=invitation.key).first():
        raise Refused(GONE)
    if user.pk is None:
        if not makes_account(invitation):
            raise Refused(f"The username {invitation.username} has an account now.")
        accounts.create(user)
    member = Member(organization=invitation.organization, user=user, role=invitation.role)
    members.add(member, list(invitation.groups.filter(removed_at=None)), user.username)
    Invitation.objects.filter(pk=invitation.pk).delete()
