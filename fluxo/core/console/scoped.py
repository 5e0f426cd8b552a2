from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest
from unfold.admin import ModelAdmin

from fluxo.core.access import may
from fluxo.core.console.site import current_organization
from fluxo.core.models import Organization, Role


def has_role(request: HttpRequest, role: Role) -> bool:
    known = request.__dict__.setdefault("_roles", {})
    if role not in known:
        organization = current_organization(request)
        known[role] = organization is not None and may(request.user, role, organization.pk)
    return bool(known[role])


def require(request: HttpRequest, role: Role) -> Organization:
    """The current organization, if the user has this role in it."""
    organization = current_organization(request)
    if organization is None or not has_role(request, role):
        raise PermissionDenied
    return organization


class ScopedAdmin(ModelAdmin):
    """Shows the current organization's rows only. Changing them takes `write_role`; None makes them read-only."""

    organization_field = "organization"
    write_role: Role | None = None
    show_full_result_count = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows: QuerySet[Any] = super().get_queryset(request)
        organization = current_organization(request)
        return rows.filter(**{self.organization_field: organization}) if organization else rows.none()

    def has_module_permission(self, request: HttpRequest) -> bool:
        return has_role(request, Role.VIEW)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return has_role(request, Role.VIEW)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.write_role is not None and has_role(request, self.write_role)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_change_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_change_permission(request, obj)
