"""Trigger runs, events, held runs and alarms."""

import re
from typing import Any
from uuid import UUID

from django.contrib.admin import SimpleListFilter, display, register
from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.text import Truncator

from fluxo.console import markup
from fluxo.console.filters import choice_filter
from fluxo.console.operations import Operation, Otherwise, page_of
from fluxo.console.records import EnvironmentFilter, PeriodFilter, RecordAdmin
from fluxo.console.scoped import Tool, require
from fluxo.console.site import site
from fluxo.core.models import Role
from fluxo.db.keys import digest
from runs.models import Run
from triggers import operations, search
from triggers.console import rules
from triggers.insight import explain, replay
from triggers.models import Alarm, Event, Hold, Trigger, TriggerRun, TriggerRunStatus, Verdict
from triggers.pipeline import Actor, holds

_CHILDREN = 100
_LONGEST_CELL = 160

TriggerFilter = choice_filter(
    "trigger",
    "trigger",
    lambda each: Trigger.objects.filter(organization=each).order_by("slug").values_list("pk", "slug"),
)


def _cell(text: str | None) -> str:
    return Truncator(text or "").chars(_LONGEST_CELL)


def _containing(events: QuerySet[Event], text: str) -> QuerySet[Event]:
    return search.events_containing(events, text, rules.with_contact(text))


class OfTriggerAdmin(RecordAdmin):
    def candidates(self, request: HttpRequest) -> QuerySet[Any] | None:
        trigger = request.GET.get("trigger", "")
        return self.model.objects.filter(trigger=trigger) if re.fullmatch("[0-9]{1,18}", trigger) else None


class QuietFilter(SimpleListFilter):
    title, parameter_name = "polls that found nothing", "quiet"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("shown", "Shown")]

    def choices(self, changelist: Any) -> Any:
        default, *others = super().choices(changelist)
        return [{**default, "display": "Hidden"}, *others]

    def queryset(self, request: HttpRequest, queryset: QuerySet[TriggerRun]) -> QuerySet[TriggerRun]:
        return queryset if self.value() else queryset.filter(quiet=False)


@register(TriggerRun, site=site)
class TriggerRunAdmin(OfTriggerAdmin):
    template = "triggers/trigger_run.html"
    list_display = ["when", "trigger", "environment", "cause", "state", "last_line"]
    list_filter = [
        choice_filter("status", "status", lambda _: TriggerRunStatus.choices),
        TriggerFilter,
        EnvironmentFilter,
        PeriodFilter,
        QuietFilter,
    ]
    list_select_related = ()
    list_before_template = "triggers/tabs.html"
    search_fields = ["received"]
    search_help_text = "Any text in what was received"
    operations = [
        Operation(
            "retry",
            "Retry",
            lambda request, row: operations.retry(row, Actor.of(request.user)),
            "retried",
            lambda row: row.status not in (TriggerRunStatus.SUCCEEDED, TriggerRunStatus.RUNNING),
        ),
        Operation(
            "abort",
            "Abort",
            lambda request, row: operations.abort(row, Actor.of(request.user)),
            "aborted",
            lambda row: row.status in (TriggerRunStatus.WAITING, TriggerRunStatus.RUNNING),
        ),
    ]
    empty_hint = "Each firing of a trigger is listed here. Try Start now on a timer, or call a webhook."

    def get_queryset(self, request: HttpRequest) -> QuerySet[TriggerRun]:
        return super().get_queryset(request).defer("received").prefetch_related("trigger")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[TriggerRun], search_term: str
    ) -> Any:
        return search.trigger_runs_containing(queryset, search_term) if search_term else queryset, False

    @display(description="Status")
    def state(self, row: TriggerRun) -> str:
        return markup.badge(row.status)

    @display(description="Log")
    def last_line(self, row: TriggerRun) -> str:
        return _cell(row.log[-1]["message"] if row.log else "")

    def details(self, request: HttpRequest, row: TriggerRun) -> dict[str, Any]:
        found = list(
            Event.objects.filter(trigger_run=row)
            .defer("item", "trace", "envelope")
            .order_by("key")[: _CHILDREN + 1]
        )
        events = found[:_CHILDREN]
        runs = Run.objects.filter(key__in=[event.run for event in events if event.run]).order_by("key")
        return {
            "events": events,
            "has_more": len(found) > len(events),
            "first_item": events[0].item if events else None,
            "runs": runs.defer("parameters", "context", "steps").prefetch_related("workflow"),
        }


def _held(name: str, label: str, done: str, perform: Any) -> Operation:
    """Make an operation on a held run. It serves both the event and its hold, which share a key."""
    return Operation(
        name,
        label,
        lambda request, row: perform(row.pk, request.user.get_username()),
        done,
        lambda row: isinstance(row, Hold) or row.verdict == Verdict.HELD,
        in_bulk=True,
    )


def _start_early(key: UUID, actor: str) -> Otherwise | None:
    decision = holds.start_early(key, actor)
    return None if decision.verdict == Verdict.STARTED else Otherwise(decision.reason)


def _replay(request: HttpRequest, event: Event) -> TriggerRun | Otherwise:
    new = replay.replay_event(event, Actor(request.user.get_username()))
    if new.verdict == Verdict.STARTED:
        return new.trigger_run
    return Otherwise(f"The replay has not started a run. {new.reason}", new.trigger_run)


_ON_HELD = [
    _held("start", "Start early", "started", _start_early),
    _held("cancel", "Cancel the held run", "cancelled", holds.cancel),
]


@register(Event, site=site)
class EventAdmin(OfTriggerAdmin):
    template = "triggers/event.html"
    list_display = ["when", "trigger", "given_id", "about", "outcome", "why"]
    list_filter = [
        choice_filter("verdict", "verdict", lambda _: Verdict.choices),
        TriggerFilter,
        EnvironmentFilter,
        PeriodFilter,
    ]
    list_select_related = ()
    search_fields = ["item"]
    search_help_text = "An id, a contact, a subject, or any text in the item"
    tools = [Tool("Replay events…", "admin:replay", Role.OPERATE)]
    operations = [
        *_ON_HELD,
        Operation(
            "replay",
            "Replay",
            _replay,
            "replayed",
            lambda event: event.verdict != Verdict.HELD,
        ),
    ]
    empty_hint = "Every event is listed here with its verdict and the reason, once a trigger has fired."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Event]:
        return super().get_queryset(request).defer("item", "trace", "envelope").prefetch_related("trigger")

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        return {}

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Event], search_term: str) -> Any:
        return _containing(queryset, search_term) if search_term else queryset, False

    def exact_matches(self, request: HttpRequest, text: str) -> list[Any]:
        owner = {"organization": require(request, Role.VIEW).pk}
        by_index = [*search.having_id(text, **owner), search.by_index(Q(subject_key=digest(text)), **owner)]
        newest = (each.order_by("-key").values_list("key", flat=True)[:_CHILDREN] for each in by_index)
        return [key for keys in newest for key in keys]

    @display(description="Id")
    def given_id(self, row: Event) -> str:
        return Truncator(row.event_id).chars(48)

    @display(description="Contact or subject")
    def about(self, row: Event) -> str:
        return rules.about(row, row.trigger)

    @display(description="Verdict")
    def outcome(self, row: Event) -> str:
        return markup.badge(row.verdict)

    @display(description="Reason")
    def why(self, row: Event) -> str:
        return _cell(row.reason)

    def details(self, request: HttpRequest, row: Event) -> dict[str, Any]:
        own = Event.objects.filter(organization=row.organization_id).defer("item", "trace", "envelope")
        earlier = row.duplicate_of or row.replay_of
        return {
            "explanation": explain.explain_event(row),
            "contact": rules.contact_link(row, row.trigger),
            "earlier": earlier and own.filter(key=earlier).first(),
            "replays": own.filter(replay_of=row.key).order_by("-key")[:_CHILDREN],
        }


@register(Hold, site=site)
class HoldAdmin(OfTriggerAdmin):
    list_display = ["planned", "trigger", "workflow", "subject", "why"]
    list_filter = [TriggerFilter]
    list_select_related = ()
    search_fields = ["event"]
    search_help_text = EventAdmin.search_help_text
    operations = _ON_HELD
    empty_hint = "Runs that wait for a delay, a debounce, a batch or their turn. See a trigger's Policy."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Hold]:
        events = Prefetch("event", Event.objects.only("subject", "contact_key", "reason"))
        return super().get_queryset(request).defer("given").prefetch_related("trigger", "workflow", events)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        return HttpResponseRedirect(page_of(Event, self.find(request, object_id).pk))

    @display(description="Due")
    def planned(self, row: Hold) -> str:
        return markup.moment(row.planned_at)

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Hold], search_term: str) -> Any:
        if not search_term:
            return queryset, False
        return queryset.filter(
            Exists(_containing(Event.objects.filter(pk=OuterRef("pk")), search_term))
        ), False

    @display(description="Contact or subject")
    def subject(self, row: Hold) -> str:
        return rules.about(row.event, row.trigger)

    @display(description="Reason")
    def why(self, row: Hold) -> str:
        return _cell(row.event.reason)


@register(Alarm, site=site)
class AlarmAdmin(OfTriggerAdmin):
    list_display = ["began", "ended", "condition", "about", "message"]
    list_display_links = None
    list_filter = [TriggerFilter]
    list_select_related = ["trigger"]
    empty_hint = (
        "Nothing has gone wrong. To hear when a trigger goes quiet, set Expect every under its Policy."
    )

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        self.find(request, object_id)
        return HttpResponseRedirect("../../")

    def began(self, row: Alarm) -> str:
        return markup.moment(row.began_at)

    def ended(self, row: Alarm) -> str:
        return markup.moment(row.ended_at) if row.ended_at else "Still on"

    @display(description="Kind")
    def condition(self, row: Alarm) -> str:
        return markup.badge(row.kind)

    @display(description="Trigger")
    def about(self, row: Alarm) -> str:
        return markup.link(row.trigger)
