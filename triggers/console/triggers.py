"""The Triggers page, and the page of one trigger around its editor."""

from typing import Any

from django.contrib.admin import SimpleListFilter, display, register
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from fluxo.console import markup
from fluxo.console.filters import choice_filter
from fluxo.console.operations import Operation, Otherwise
from fluxo.console.panels import panel
from fluxo.console.records import EnvironmentFilter
from fluxo.console.scoped import has_role
from fluxo.console.site import site
from fluxo.core.models import Role
from fluxo.db import history
from runs.models import Run
from triggers import operations
from triggers.console import charts
from triggers.console.editing import TriggerEditor
from triggers.insight.past import Past
from triggers.models import Event, Trigger, TriggerRun, TriggerRunStatus, Verdict
from triggers.monitoring.health import HEALTHS, health_of, problem_of, with_health
from triggers.pipeline import Actor, plan_of, plans
from triggers.spec.kinds import Kind, kinds

_RECENT = 20


def _kind(trigger: Trigger) -> Kind | None:
    """Return the trigger's kind, or None if the package that added it is gone."""
    return kinds.get(trigger.kind)


def _can_start(trigger: Trigger) -> bool:
    return (kind := _kind(trigger)) is not None and type(kind).start_now is not Kind.start_now


def _open_url(trigger: Trigger) -> str | None:
    return kind.open_url(plan_of(trigger.pk)) if (kind := _kind(trigger)) else None


def _next_firing(trigger: Trigger) -> str:
    """Give the time in the schedule's own zone, by name, and in the organization's if that is another."""
    if not (due := trigger.state.next_fire_at):
        return markup.NOTHING
    here = timezone.get_current_timezone_name()
    own = trigger.definition.get("timezone", here)
    with timezone.override(own):
        there = format_html("{} in {}", markup.moment(due), own)
    return there if own == here else format_html("{}, which is {} in {}", there, markup.moment(due), here)


def _start_now(request: HttpRequest, trigger: Trigger) -> TriggerRun | Otherwise:
    """Fire the trigger. A poll or a pass over contacts has no events yet, and its trigger run shows how it goes."""
    trigger_run = operations.start_now(trigger, Actor.of(request.user))
    events = Event.objects.filter(trigger_run=trigger_run).order_by("key")
    if trigger_run.status == TriggerRunStatus.RUNNING or events.filter(verdict=Verdict.STARTED).exists():
        return trigger_run
    reason = events.values_list("reason", flat=True).first()
    return Otherwise(reason, trigger_run) if reason else trigger_run


def _switch(name: str, enabled: bool) -> Operation:
    return Operation(
        name,
        name.capitalize(),
        lambda request, trigger: operations.set_enabled(trigger, enabled, request.user.get_username()),
        f"{name}d",
        lambda trigger: trigger.enabled != enabled,
        Role.MANAGE,
        in_bulk=True,
    )


class HealthFilter(SimpleListFilter):
    title = parameter_name = "health"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(health, health.capitalize()) for health in HEALTHS]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Trigger]) -> QuerySet[Trigger]:
        if not self.value():
            return queryset
        plain = queryset.prefetch_related(None).defer("definition")
        return queryset.filter(pk__in=[each.pk for each in plain if health_of(each) == self.value()])


@register(Trigger, site=site)
class TriggerAdmin(TriggerEditor):
    template = "triggers/trigger.html"
    list_display = ["name", "kind_label", "environment", "workflows", "health", "firing", "chart", "buttons"]
    list_filter = [
        choice_filter("kind", "kind", lambda _: [(kind.name, kind.label) for kind in kinds]),
        EnvironmentFilter,
        "enabled",
        HealthFilter,
    ]
    list_before_template = "triggers/tabs.html"
    list_per_page = 25  # its rows take twice as long to draw as others
    search_fields = ["slug", "definition"]
    actions: Any = []
    operations = [
        Operation(
            "start",
            "Start now",
            _start_now,
            "started",
            _can_start,
            in_bulk=True,
        ),
        _switch("enable", True),
        _switch("disable", False),
    ]
    empty_hint = "A trigger decides when a workflow runs. Add a timer, a webhook or a form to begin."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Trigger]:
        last = TriggerRun.objects.filter(trigger=OuterRef("pk")).order_by("-key").values("created_at")[:1]
        triggers = with_health(super().get_queryset(request)).annotate(last_fired_at=Subquery(last))
        return triggers.prefetch_related("routes__workflow")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Trigger], search_term: str) -> Any:
        return history.containing(queryset, search_term, data=("definition",), plain=("slug",)), False

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        return {
            name: action for name, action in super().get_actions(request).items() if name != "delete_selected"
        }

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listing = super().get_changelist_instance(request)
        by_trigger = charts.charts_by_trigger([each.pk for each in listing.result_list])
        plans.preload(set(by_trigger))
        for each in listing.result_list:
            each.verdicts, each.offered = by_trigger[each.pk], self.offered(request, each)
        return listing

    @display(description="Kind", ordering="kind")
    def kind_label(self, row: Trigger) -> str:
        return kind.label if (kind := _kind(row)) else row.kind

    def workflows(self, row: Trigger) -> str:
        own = [route.workflow for route in row.routes.all()]
        shown = dict.fromkeys("Its own steps" if each.inline else markup.link(each) for each in own)
        return format_html_join("", "<div>{}</div>", zip(shown))

    def health(self, row: Trigger) -> str:
        return markup.badge(health_of(row))

    @display(description="Last and next firing", ordering="state__next_fire_at")
    def firing(self, row: Any) -> str:
        times = markup.moment(row.last_fired_at), _next_firing(row)
        return format_html('<div>{}</div><div class="fx-muted">{}</div>', *times)

    @display(description="Last 24 hours")
    def chart(self, row: Any) -> str:
        return render_to_string("triggers/chart.html", {"chart": row.verdicts, "size": "small"})

    @display(description="Actions")
    def buttons(self, row: Any) -> str:
        return render_to_string("triggers/buttons.html", {"trigger": row, "open_url": _open_url(row)})

    def details(self, request: HttpRequest, row: Trigger) -> dict[str, Any]:
        plan = plan_of(row.pk)
        routes_set = Past.at(plan, timezone.now()).last_change_of("routes")
        starts, since = charts.starts_by_route(row.pk, routes_set) if len(plan.routes) > 1 else ({}, None)
        return super().details(request, row) | {
            "kind": plan.kind,
            "next_firing": _next_firing(row),
            "may_operate": has_role(request, Role.OPERATE),
            "health": health_of(row),
            "problem": problem_of(row),
            "retrying_runs": Run.objects.filter(group=row.pk, retrying=True).count(),
            "open_url": _open_url(row),
            "panel": panel(plan.kind, plan, request),
            "chart": charts.charts_by_trigger([row.pk])[row.pk],
            "branches": [(route, starts.get(route.position, 0)) for route in plan.routes],
            "branches_total": sum(starts.values()),
            "branches_since": since,
            "trigger_runs": TriggerRun.objects.filter(trigger=row, quiet=False)
            .defer("received")
            .order_by("-key")[:_RECENT],
            "events": Event.objects.filter(trigger=row)
            .defer("item", "trace", "envelope")
            .order_by("-key")[:_RECENT],
        }
