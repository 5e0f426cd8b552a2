"""The console's pages about polls."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string

from fluxo.console.operations import page_of
from fluxo.console.pages import page
from fluxo.console.panels import panel
from fluxo.console.scoped import require
from fluxo.console.site import site
from fluxo.core.access import may
from fluxo.core.models import Role
from triggers.models import Trigger
from triggers.pipeline import Actor, Plan, plan_named
from triggers.polling import agents
from triggers.polling import state as states
from triggers.polling.kind import PollingKind


@panel.register
def _state(kind: PollingKind, plan: Plan, request: HttpRequest) -> str:
    may_reset = may(request.user, Role.MANAGE, plan.organization.pk)
    return render_to_string("polling/panel.html", states.for_page(plan) | {"may_reset": may_reset})


@site.page("agents/", "agents")
def agent_list(request: HttpRequest) -> HttpResponse:
    """List the agents, which serve every organization, and this organization's triggers that need one."""
    triggers = Trigger.objects.filter(organization=require(request, Role.VIEW), removed_at=None).order_by(
        "slug"
    )
    demanding = [
        {"trigger": trigger, "page": page_of(trigger), "demands": demands, "missing": agents.missing(demands)}
        for trigger in triggers
        if (demands := trigger.definition.get("demands"))
    ]
    listed = [{"agent": agent, "is_online": agents.is_online(agent)} for agent in agents.known()]
    return page(request, "polling/agents.html", "Agents", agents=listed, demanding=demanding)


@site.page("looks/<str:slug>/reset/", "reset-poll-state")
def reset(request: HttpRequest, slug: str) -> HttpResponse:
    plan = plan_named(require(request, Role.MANAGE).pk, slug)
    if plan is None or not isinstance(plan.kind, PollingKind):
        raise Http404
    if request.method != "POST":
        context = states.for_page(plan) | {"trigger_page": page_of(plan.trigger)}
        return page(request, "polling/reset.html", f"Reset the state of {plan.trigger}", **context)
    states.reset(plan, Actor.of(request.user))
    messages.success(request, f"The state of {plan.trigger} was reset.")
    return redirect(page_of(plan.trigger))
