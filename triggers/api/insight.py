from typing import Any, get_args
from uuid import UUID

from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from fluxo.api import base
from fluxo.api.base import DataField, OrganizationView, documented
from fluxo.core.models import Role
from fluxo.schema.problems import Problem, Refused
from triggers.api.history import EventView
from triggers.api.serializers import EventFilters, EventSerializer, StageSerializer
from triggers.api.triggers import TriggerView
from triggers.insight import explain, replay, trial
from triggers.insight.backtest import backtest
from triggers.models import Alarm, AlarmKind, Event, Verdict
from triggers.pipeline import Actor, plan_of
from triggers.spec.kinds import Match


class ExplainQuery(base.Serializer):
    event = serializers.CharField(required=False, allow_blank=True, help_text="An event id.")
    subject = serializers.CharField(
        required=False, allow_blank=True, help_text="A subject, or a contact's id."
    )
    at = serializers.CharField(required=False, allow_blank=True, help_text="An ISO 8601 time.")
    q = serializers.CharField(required=False, allow_blank=True, help_text="Any text in what was received.")


class SearchQuery(base.Serializer):
    event = serializers.CharField(required=False, help_text="An event id, exactly.")
    subject = serializers.CharField(required=False, help_text="A subject or a contact's id, exactly.")
    q = serializers.CharField(required=False, help_text="Either of those, or any text in what was received.")


class ExplanationSerializer(base.Serializer):
    summary = serializers.CharField()
    verdict = serializers.CharField(allow_null=True)
    match = serializers.ChoiceField(
        get_args(Match),
        help_text="Whether the very thing was found, something that holds its text, or nothing.",
    )
    trace = StageSerializer(many=True)
    event = serializers.UUIDField(source="event.key", allow_null=True)
    trigger = serializers.CharField(source="trigger.slug", allow_null=True)
    trigger_run = serializers.UUIDField(source="trigger_run.key", allow_null=True)
    run = serializers.UUIDField(source="run.key", allow_null=True)
    definition = DataField(source="change.definition", allow_null=True, help_text="The trigger as it was.")
    saved_by = serializers.CharField(source="change.actor", allow_null=True, help_text="Who saved that.")
    saved_at = serializers.DateTimeField(source="change.at", allow_null=True)


class SearchResultSerializer(ExplanationSerializer):
    triggers = ExplanationSerializer(many=True, help_text="The answer of each trigger that is concerned.")
    note = serializers.CharField(
        allow_null=True, help_text="Says so if the search for text was not complete."
    )


class Explain(TriggerView):
    @documented("explain_trigger", ExplanationSerializer, query=ExplainQuery)
    def get(self, request: Request, org: str, slug: str) -> Response:
        """Why it fired or did not. Without a question: what happened last."""
        question = self.read(ExplainQuery, request.query_params)
        if at := question.get("at"):  # a + that was not escaped arrives as a space
            question["at"] = at[:11] + at[11:].replace(" ", "+")
        return Response(ExplanationSerializer(explain.ask(plan_of(self.trigger(slug).pk), **question)).data)


class Search(OrganizationView):
    @documented("explain", SearchResultSerializer, query=SearchQuery)
    def get(self, request: Request, org: str) -> Response:
        """Explain an event id, a subject or a text, over all triggers. Give one of them."""
        question = self.read(SearchQuery, request.query_params)
        return Response(SearchResultSerializer(explain.ask_organization(self.organization, **question)).data)


class TestRequest(base.Serializer):
    item = DataField(required=False, allow_null=True)
    contact = serializers.CharField(required=False, help_text="For a rule: the contact's id.")
    event = serializers.UUIDField(required=False, help_text="Instead of an item: an earlier event's key.")


class TrialSerializer(base.Serializer):
    verdict = serializers.ChoiceField(Verdict.values, allow_null=True)
    reason = serializers.CharField()
    route = serializers.IntegerField(allow_null=True, help_text="Counted from 1.")
    workflow = serializers.CharField(allow_null=True)
    parameters = DataField(allow_null=True)
    trace = StageSerializer(many=True)


@extend_schema_serializer(component_name="TestAnswer")  # the released name
class TestResponse(TrialSerializer):
    events = DataField(help_text="The same for every event; the other fields are the first one's.")


class Test(TriggerView):
    @documented("test_trigger", TestResponse, body=TestRequest)
    def post(self, request: Request, org: str, slug: str) -> Response:
        """Changes nothing. With neither `item` nor `event`, it previews a source's next poll."""
        plan, given = plan_of(self.trigger(slug).pk), self.read(TestRequest, request.data)
        if "event" in given:
            results = trial.try_event(plan, self.find(Event.objects.all(), key=given["event"]))
        else:
            results = (
                trial.try_item(plan, given.get("item"), given.get("contact"))
                if given
                else trial.preview(plan)
            )
        first = results[0] if results else {"reason": "The next poll would find nothing.", "trace": []}
        return Response(TestResponse(first | {"events": results}).data)


class BacktestRequest(base.Serializer):
    changes = serializers.DictField(
        child=DataField(allow_null=True), default=dict, help_text="Keys to replace; null removes one."
    )


class BacktestSerializer(base.Serializer):
    summary = serializers.CharField()
    examined = serializers.IntegerField()
    changed = serializers.IntegerField()
    differences = serializers.DictField(child=serializers.IntegerField())
    examples = DataField()
    not_judged = serializers.ListField(child=serializers.CharField())


class Backtest(TriggerView):
    write_role = Role.MANAGE  # a condition of the caller's own could probe secret variables

    @documented("backtest_trigger", BacktestSerializer, body=BacktestRequest)
    def post(self, request: Request, org: str, slug: str) -> Response:
        """What would differ for the stored events. Changes nothing."""
        trigger, changes = self.trigger(slug), self.read(BacktestRequest, request.data)["changes"]
        try:
            return Response(
                BacktestSerializer(backtest(trigger, trigger.definition | changes, self.actor)).data
            )
        except Refused as refusal:
            raise Refused(
                *(Problem(("changes", *each.path[2:]), each.message) for each in refusal.problems)
            ) from None


class ReplayOne(EventView):
    @documented("replay_event", EventSerializer, status=202)
    def post(self, request: Request, org: str, key: UUID) -> Response:
        """Returns the new event. Asked again within ten minutes, it returns the same one."""
        event = replay.replay_event(self.event(key), Actor(self.actor))
        return Response(EventSerializer(event).data, status=202)


class ReplayRequest(EventFilters, base.Bulk):
    pass


class ReplayMany(OrganizationView):
    @documented("replay_events", base.CountSerializer, body=ReplayRequest)
    def post(self, request: Request, org: str) -> Response:
        """Replay the events that the filters match. At least one filter is needed."""
        filters: dict[str, Any] = self.filters(ReplayRequest)
        if dry_run := filters.pop("dry_run"):
            count = replay.replayable(self.organization, filters).count()
        elif not filters:
            raise Refused("Give at least one filter: without any, every stored event would run again.")
        else:
            count = replay.replay_all(self.organization, filters, Actor(self.actor))
        return Response({"count": count, "dry_run": dry_run})


class AlarmSerializer(base.Serializer):
    key = serializers.UUIDField()
    kind = serializers.ChoiceField(AlarmKind.values)
    trigger = serializers.CharField(source="trigger.slug", allow_null=True)
    message = serializers.CharField()
    began_at = serializers.DateTimeField()
    ended_at = serializers.DateTimeField(allow_null=True)


class AlarmList(OrganizationView):
    @documented("list_alarms", base.page_of(AlarmSerializer), query=base.Paging)
    def get(self, request: Request, org: str) -> Response:
        alarms = Alarm.objects.filter(organization=self.organization).select_related("trigger")
        return self.page(alarms, AlarmSerializer, self.read(base.Paging, request.query_params))
