from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from django.contrib.admin import ShowFacets
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from fluxo.console.guards import stale
from fluxo.console.operations import Operation
from fluxo.console.site import current_organization, switch_to, viewable
from fluxo.core.access import may
from fluxo.core.models import Organization, Role
from fluxo.db.fields import printable


def has_role(request: HttpRequest, role: Role) -> bool:
    known, organization = request.__dict__.setdefault("_roles", {}), current_organization(request)
    if (role, organization) not in known:
        known[role, organization] = organization is not None and may(request.user, role, organization.pk)
    return bool(known[role, organization])


def require(request: HttpRequest, role: Role) -> Organization:
    """Return the current organization, and refuse the request unless the user has this role in it."""
    organization = current_organization(request)
    if organization is None or not has_role(request, role):
        raise PermissionDenied
    return organization


class Tool(NamedTuple):
    """A link above a list."""

    label: str
    url_name: str
    role: Role


class ScopedAdmin(stale.WatchedAdmin):
    """Shows the current organization's rows only. Changing them takes `write_role`; None makes them read-only."""

    organization_field = "organization"
    read_role = Role.VIEW
    write_role: Role | None = None
    operations: Sequence[Operation] = ()
    empty_hint = ""  # what to do next, while the list is empty
    tools: Sequence[Tool] = ()
    list_before_template = "console/list_tools.html"
    show_facets = ShowFacets.NEVER
    list_fullwidth = True
    list_per_page = 50

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows: QuerySet[Any] = super().get_queryset(request)
        organization = current_organization(request)
        return rows.filter(**{self.organization_field: organization}) if organization else rows.none()

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        """Find the row, and switch to its organization if that is another one of the user's."""
        object_id = printable(object_id)
        if (found := super().get_object(request, object_id, from_field)) or len(viewable(request)) < 2:
            return found
        try:
            owners = self.model._default_manager.filter(pk=object_id).values_list(self.organization_field)
            owner = next((each for each in viewable(request) if (each.pk,) in owners), None)
        except (ValueError, ValidationError):
            return None
        if owner:
            switch_to(request, owner)
        return owner and super().get_object(request, object_id, from_field)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        tools = [tool for tool in self.tools if has_role(request, tool.role)]
        response: HttpResponse = super().changelist_view(request, {"tools": tools, **(extra_context or {})})
        return response

    def find(self, request: HttpRequest, object_id: str) -> Any:
        if (found := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        require(request, self.read_role)
        return found

    def has_module_permission(self, request: HttpRequest) -> bool:
        return has_role(request, self.read_role)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return has_role(request, self.read_role)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.write_role is not None and has_role(request, self.write_role)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_change_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_change_permission(request, obj)

    def route(self, pattern: str, view: Callable[..., HttpResponse], name: str) -> URLPattern:
        name = f"{self.opts.app_label}_{self.opts.model_name}_{name}"
        return path(pattern, self.admin_site.admin_view(view), name=name)

    def get_urls(self) -> list[URLPattern]:
        def operate(request: HttpRequest, object_id: str, name: str) -> HttpResponse:
            row = self.find(request, object_id)
            if not (operation := next((each for each in self.operations if each.name == name), None)):
                raise Http404
            require(request, operation.role)
            return self.operate(request, row, operation)

        return [self.route("<object_id>/do/<name>/", require_POST(operate), "do"), *super().get_urls()]

    def operate(self, request: HttpRequest, row: Any, operation: Operation) -> HttpResponse:
        return operation.respond(request, row)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        return super().get_actions(request) | {
            each.name: (each.on_selection, each.name, each.label)
            for each in self.operations
            if each.in_bulk and has_role(request, each.role)
        }

    def offered(self, request: HttpRequest, row: Any) -> list[Operation]:
        return [each for each in self.operations if each.applies(row) and has_role(request, each.role)]

    def show(self, request: HttpRequest, template: str, row: Any, **context: Any) -> TemplateResponse:
        """Render a page of this admin, about `row` if there is one."""
        frame = {
            **self.admin_site.each_context(request),
            "opts": self.opts,
            "original": row,
            "title": str(row or self.opts.verbose_name.capitalize()),
            "operations": self.offered(request, row) if row else [],
        }
        return TemplateResponse(request, template, frame | context)
