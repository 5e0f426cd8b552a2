from datetime import UTC
from typing import Any
from uuid import UUID

from django.http import HttpResponseBase
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from fluxo.api import base
from fluxo.api.base import DataField, OrganizationView, documented
from runs import control
from runs.files.showing import with_contents
from runs.models import Run, Status
from runs.report import STEP_STATUSES, report_of
from runs.search import find_runs


class _StepTime(serializers.DateTimeField):
    def to_representation(self, value: Any) -> Any:
        """The first release wrote a step's times with +00:00, and programs may compare them as text."""
        return value.astimezone(UTC).isoformat()


class StepSerializer(base.Serializer):
    name = serializers.CharField()
    action = serializers.CharField(allow_null=True, help_text="Null for a block.")
    status = serializers.ChoiceField(STEP_STATUSES)
    attempts = serializers.IntegerField()
    output = DataField(allow_null=True)
    error = serializers.CharField(allow_null=True)
    started_at = _StepTime()
    finished_at = _StepTime(allow_null=True)


class RetrySerializer(base.Serializer):
    by = serializers.CharField()
    at = serializers.DateTimeField()


class RunSerializer(base.Serializer):
    key = serializers.UUIDField()
    workflow = serializers.CharField(source="workflow.slug")
    version = serializers.IntegerField(
        source="version.number", allow_null=True, help_text="Null for a draft."
    )
    environment = serializers.CharField()
    status = serializers.ChoiceField(Status.values)
    parameters = DataField()
    steps = StepSerializer(source="report.steps", many=True)
    output = DataField(source="report.output", allow_null=True)
    retries = RetrySerializer(source="report.retries", many=True, help_text="Those by hand.")
    error = DataField(allow_null=True)
    trigger = serializers.CharField(source="origin")
    trigger_run = serializers.UUIDField(source="parent", allow_null=True)
    parent_run = serializers.UUIDField(allow_null=True, help_text="The run that started it as a child.")
    event = serializers.UUIDField(allow_null=True)
    started_by = serializers.SerializerMethodField()
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)

    def to_representation(self, run: Run) -> Any:
        run.__dict__["report"] = report_of(run)
        return with_contents(run, super().to_representation(run))

    def get_started_by(self, run: Run) -> str | None:
        return run.without_payloads("context").get("started_by")


class RunFilters(base.HistoryFilters):
    workflow = serializers.CharField(required=False)
    status = serializers.ChoiceField(Status.values, required=False)


class RunQuery(RunFilters, base.Paging):
    pass


class RetryRequest(RunFilters, base.Bulk):
    pass


class RunList(OrganizationView):
    @documented("list_runs", base.page_of(RunSerializer), query=RunQuery)
    def get(self, request: Request, org: str) -> HttpResponseBase:
        query = self.read(RunQuery, request.query_params)
        return self.page_of_records(
            find_runs(self.organization, query), RunSerializer, query, "workflow", "version"
        )


class RunDetail(OrganizationView):
    @documented("get_run", RunSerializer)
    def get(self, request: Request, org: str, key: UUID) -> Response:
        return Response(RunSerializer(self.find(Run.objects.all(), key=key)).data)


class RunRetry(OrganizationView):
    @documented("retry_run", RunSerializer, status=202)
    def post(self, request: Request, org: str, key: UUID) -> Response:
        """Go on at the failed step, with the same version and idempotency key."""
        run = control.retry(self.find(Run.objects.all(), key=key).key, self.actor)
        return Response(RunSerializer(run).data, status=202)


class RunCancel(OrganizationView):
    @documented("cancel_run", RunSerializer)
    def post(self, request: Request, org: str, key: UUID) -> Response:
        run = control.cancel(self.find(Run.objects.all(), key=key).key, self.actor)
        return Response(RunSerializer(run).data)


class RunsRetry(OrganizationView):
    @documented("retry_runs", base.CountSerializer, body=RetryRequest)
    def post(self, request: Request, org: str) -> Response:
        """Retry every failed run that the filters match."""
        filters = self.filters(RetryRequest)
        runs = find_runs(self.organization, filters).filter(status=Status.FAILED)
        count = runs.count() if filters["dry_run"] else control.retry_all(runs, self.actor)
        return Response({"count": count, "dry_run": filters["dry_run"]})
