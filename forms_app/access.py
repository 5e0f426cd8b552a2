"""Who may submit which form."""

from collections import defaultdict
from typing import Any

from fluxo.core.access import organizations_of
from fluxo.core.models import Group, Organization, Role
from triggers.pipeline import Plan


class Person:
    """A signed-in user's organizations and groups, read once."""

    def __init__(self, user: Any) -> None:
        self.user = user
        self.organizations: dict[int, Organization] = {
            each.pk: each for each in organizations_of(user, Role.MEMBER).order_by("name")
        }
        self.group_ids: list[int] = []
        self._group_names: dict[int, set[str]] = defaultdict(set)
        groups = Group.objects.filter(members__user=user, removed_at=None)
        for pk, organization, slug in groups.values_list("pk", "organization", "slug"):
            self.group_ids.append(pk)
            self._group_names[organization].add(slug)

    def may_submit(self, plan: Plan) -> bool:
        organization, submitters = plan.organization.pk, plan.settings.submitters
        return organization in self.organizations and (
            self.user.is_superuser
            or self.user.get_username() in submitters.users
            or not self._group_names[organization].isdisjoint(submitters.groups)
        )


def name_of(user: Any) -> str:
    return str(user.get_full_name() or user.get_username())
