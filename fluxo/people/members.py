"""Adding and removing members."""

from collections.abc import Iterable

from django.contrib.auth.models import User
from django.db import transaction

from fluxo.core import changes
from fluxo.core.models import Group, Member, Organization, Role
from fluxo.people import accounts
from fluxo.people.models import Invitation

LAST_MANAGER = "The organization would have no manager left. Give someone else that role first."


def add(member: Member, groups: Iterable[Group], actor: str) -> None:
    with changes.of_member(member.organization, member.user.username, actor):
        member.save()
        member.groups.set(groups)
        Invitation.objects.filter(organization=member.organization, username=member.user.username).delete()


def would_leave_no_manager(organization: Organization, leaving: Iterable[Member]) -> bool:
    """In a transaction the answer holds until the commit, so two managers cannot both step down."""
    if transaction.get_connection().in_atomic_block:
        Organization.objects.select_for_update(no_key=True).get(pk=organization.pk)
    managers = Member.objects.filter(organization=organization, role=Role.MANAGE, user__is_active=True)
    return not managers.exclude(pk__in=[member.pk for member in leaving]).exists()


def remove(member: Member, actor: str) -> None:
    """Take the access away, and close an account that has no other."""
    user: User = member.user
    with changes.of_member(member.organization, user.username, actor):
        accounts.lock(user)
        Member.objects.filter(pk=member.pk).delete()
        Invitation.objects.filter(organization=member.organization, account=user).delete()
        if not user.is_superuser and not user.memberships.exists():
            accounts.close(user)
