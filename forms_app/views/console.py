"""The console's page for arranging the dashboard, and the box on a form trigger's page."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.template.loader import render_to_string

from fluxo.console.guards import stale
from fluxo.console.pages import page
from fluxo.console.panels import panel
from fluxo.console.scoped import has_role, require
from fluxo.core.models import Role
from forms_app import widgets
from forms_app.kind import Form
from forms_app.models import Display
from forms_app.start_forms.layout import layout_of
from triggers.pipeline import Plan


@panel.register
def _start_form(kind: Form, plan: Plan, request: HttpRequest) -> str:
    context = {
        "url": settings.FLUXO_PUBLIC_URL + kind.open_url(plan),
        "layout": layout_of(plan),
        "submitters": plan.settings.submitters,
    }
    return render_to_string("forms_app/console/panel.html", context)


def arrange_dashboard(request: HttpRequest) -> HttpResponse:
    organization = require(request, Role.MANAGE if request.method == "POST" else Role.VIEW)
    with stale.holding(request, organization):
        placed = widgets.arranged([organization.pk])
        stale.watch(request, [(each.plan.trigger.pk, each.display) for each in placed])
        if request.method == "POST":
            widgets.arrange(_wanted(placed, request.POST))
            messages.success(request, "The dashboard is saved.")
            return redirect("arrange-dashboard")
    return page(
        request,
        "forms_app/console/dashboard.html",
        "Dashboard",
        widgets=placed,
        displays=Display.choices,
        may_change=has_role(request, Role.MANAGE),
    )


def _wanted(placed: list[widgets.Placed], data: QueryDict) -> dict[int, Display]:
    """Read the new arrangement. Only the organization's own forms count, whatever the request names."""
    rows = []
    for each in placed:
        chosen = data.get(f"display-{each.plan.trigger.pk}")
        rows.append((each.plan.trigger.pk, Display(chosen if chosen in Display.values else each.display)))
    order = [str(pk) for pk, _ in rows]
    for button, step in (("up", -1), ("down", 1)):
        if (moved := data.get(button)) in order:
            index = order.index(str(moved))
            rows.insert(max(0, index + step), rows.pop(index))
    return dict(rows)
