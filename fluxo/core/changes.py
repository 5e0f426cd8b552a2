"""Records changes of what is not a definition, such as members and tokens. `apply` records definitions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction

from fluxo.core.models import Change, Member, Organization

MEMBERS, TOKENS, DASHBOARD = "members", "tokens", "dashboard"
SECTIONS = (MEMBERS, TOKENS, DASHBOARD)
Values = dict[str, Any] | None  # None for what does not exist


def record(
    organization: Organization,
    section: str,
    name: str,
    actor: str,
    *,
    before: Values = None,
    after: Values = None,
    summary: str = "",
) -> None:
    """Add a line to the Changes page, unless nothing changed and there is no summary. Give it no secret."""
    if summary := summary or _summary(before, after):
        Change.objects.create(
            organization=organization,
            section=section,
            slug=name[:100],
            before=before,
            definition=after,
            summary=summary,
            actor=actor[:200],
        )


def _summary(before: Values, after: Values) -> str:
    if before == after:
        return ""
    if before is None or after is None:
        return "added" if before is None else "removed"
    return f"changed {', '.join(key for key in before | after if before.get(key) != after.get(key))}"


@contextmanager
def of_member(organization: Organization, username: str, actor: str) -> Iterator[None]:
    """Record what the enclosed code does to a member: adding, removing, or changing role, groups, name or email."""
    with transaction.atomic():
        before = _member_values(organization, username)
        yield
        record(
            organization,
            MEMBERS,
            username,
            actor,
            before=before,
            after=_member_values(organization, username),
        )


def _member_values(organization: Organization, username: str) -> Values:
    members = Member.objects.filter(organization=organization, user__username=username)
    if (member := members.select_related("user").first()) is None:
        return None
    return {
        "name": member.user.get_full_name(),
        "email": member.user.email,
        "role": member.role,
        "groups": sorted(member.groups.values_list("slug", flat=True)),
    }
