from typing import Any

from django.contrib import messages
from django.contrib.admin import register
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from fluxo.console.editor import EditorAdmin, Layout, Submission
from fluxo.console.operations import page_of
from fluxo.console.schemas import schema_of
from fluxo.console.site import current_organization, site, switch_to, viewable
from fluxo.core.definitions.apply import OrganizationSpec, apply
from fluxo.core.models import Organization
from fluxo.schema.problems import Problem, Refused


@register(Organization, site=site)
class OrganizationAdmin(EditorAdmin):
    organization_field = "pk"
    template = "console/organization.html"
    slug_label, slug_help = "Slug", "Names the organization in URLs. It cannot change later."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Organization]:
        organization = current_organization(request)
        return Organization.objects.filter(pk__in=[organization.pk] if organization else [])

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        organization = current_organization(request)
        return HttpResponseRedirect(page_of(organization) if organization else f"{self.list_url}add/")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return bool(request.user.is_superuser)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def definition_of(self, row: Organization) -> dict[str, Any]:
        return OrganizationSpec.of(row).data()

    def layout(self, request: HttpRequest, definition: dict[str, Any]) -> Layout:
        schema = schema_of(OrganizationSpec)
        for key in ("slug",) if definition else ("slug", "alarm_workflow"):
            del schema["properties"][key]
        return Layout(schema)

    def store(self, request: HttpRequest, row: Organization | None, given: Submission) -> dict[str, Any]:
        try:
            spec = OrganizationSpec.read(given.definition | {"slug": row.slug if row else given.slug.strip()})
            if not row and Organization.find(spec.slug):
                raise Refused(Problem(("slug",), f'There is an organization "{spec.slug}" already.'))
            entries: dict[str, Any] = {} if row else {"environments": {"Production": {}}}
            organization = apply(spec, entries, actor=request.user.get_username()).organization
        except Refused as refusal:
            paths: dict[Any, Any] = {
                ("slug",): ("$slug",),
                ("organization", "alarm_workflow"): ("alarm_workflow",),
            }
            raise Refused(
                *(Problem(paths.get(each.path, each.path), each.message) for each in refusal.problems)
            ) from None
        switch_to(request, organization)
        messages.success(request, f"{organization} was saved.")
        return {"next": page_of(organization)}


@site.page("switch/", "switch")
@require_POST
def switch(request: HttpRequest) -> HttpResponse:
    for organization in viewable(request):
        if organization.slug == request.POST.get("organization"):
            switch_to(request, organization)
    return redirect("admin:index")
