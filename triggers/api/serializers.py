from typing import Any

from rest_framework import serializers

from fluxo.api import base
from fluxo.api.base import DataField
from triggers.models import Cause, Trigger, TriggerRunStatus, Verdict
from triggers.monitoring.health import HEALTHS, health_of


class TriggerSerializer(base.Serializer):
    """The trigger as the file has it, and how it is doing."""

    slug = serializers.CharField()
    name = serializers.CharField(source="__str__")
    kind = serializers.CharField()
    environment = serializers.CharField()
    enabled = serializers.BooleanField()
    routes = DataField(source="definition.routes")
    health = serializers.ChoiceField(HEALTHS, read_only=True)
    retrying_runs = serializers.IntegerField(help_text="Runs that are backing off after a failure.")
    next_fire_at = serializers.DateTimeField(source="state.next_fire_at", allow_null=True)

    def to_representation(self, instance: Trigger) -> dict[str, Any]:
        return {**instance.definition, **super().to_representation(instance), "health": health_of(instance)}


class LogLineSerializer(base.Serializer):
    at = serializers.DateTimeField()
    message = serializers.CharField()


class TriggerRunSerializer(base.Serializer):
    key = serializers.UUIDField()
    trigger = serializers.CharField(source="trigger.slug")
    environment = serializers.CharField()
    cause = serializers.ChoiceField(Cause.values)
    status = serializers.ChoiceField(TriggerRunStatus.values)
    received = DataField(allow_null=True)
    log = LogLineSerializer(many=True)
    asked_by = serializers.CharField(source="actor", allow_blank=True)
    created_at = serializers.DateTimeField()


class ClauseSerializer(base.Serializer):
    clause = serializers.CharField()
    value = serializers.CharField()
    note = serializers.CharField(required=False)


class StageSerializer(base.Serializer):
    stage = serializers.CharField()
    passed = serializers.BooleanField()
    detail = serializers.CharField()
    clauses = ClauseSerializer(many=True, required=False)


class EventSerializer(base.Serializer):
    key = serializers.UUIDField()
    id = serializers.CharField(source="event_id")
    trigger = serializers.CharField(source="trigger.slug")
    trigger_run = serializers.UUIDField(source="trigger_run_id")
    environment = serializers.CharField()
    subject = serializers.CharField(allow_null=True)
    verdict = serializers.ChoiceField(Verdict.values)
    reason = serializers.CharField()
    trace = StageSerializer(many=True)
    item = DataField(allow_null=True)
    run = serializers.UUIDField(allow_null=True)
    duplicate_of = serializers.UUIDField(allow_null=True)
    replay_of = serializers.UUIDField(allow_null=True)
    created_at = serializers.DateTimeField()


class TriggerQuery(base.Paging):
    before = serializers.IntegerField(
        required=False, min_value=0, max_value=2**62, help_text="Set by `next`."
    )  # type: ignore[assignment]
    kind = serializers.CharField(required=False)
    environment = serializers.CharField(required=False)


class TriggerRunQuery(base.HistoryFilters, base.Paging):
    status = serializers.ChoiceField(TriggerRunStatus.values, required=False)


class EventFilters(base.HistoryFilters):
    trigger_run = serializers.UUIDField(required=False)
    verdict = serializers.ChoiceField(Verdict.values, required=False)
    id = serializers.CharField(required=False, trim_whitespace=False)
    subject = serializers.CharField(required=False, trim_whitespace=False)


class EventQuery(EventFilters, base.Paging):
    pass
