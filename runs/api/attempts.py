"""The API of a run's attempts."""

from typing import Any
from uuid import UUID

from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from fluxo import jsontext
from fluxo.api import base
from fluxo.api.base import DataField, OrganizationView, documented
from fluxo.schema.problems import unknown
from runs.files.showing import with_contents
from runs.models import Run
from runs.report import attempts_of
from runs.workflows.program import outline

# A page ends early once it is this large.
_PAGE_BYTES = 8 * 1024**2


class AttemptSerializer(base.Serializer):
    step = serializers.CharField()
    index = serializers.IntegerField(allow_null=True, help_text="The element or round; null outside a loop.")
    indexes = serializers.ListField(
        child=serializers.IntegerField(), help_text="One per loop, outermost first."
    )
    attempt = serializers.IntegerField(help_text="Counts from 1, per element and round.")
    started_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)
    status = serializers.ChoiceField(["succeeded", "failed", "waiting", "cancelled"])
    request = DataField(allow_null=True)
    output = DataField(allow_null=True)
    error = serializers.CharField(allow_null=True)
    retried_by = serializers.CharField(allow_null=True, help_text="Who had last retried the run by then.")


class AttemptQuery(base.Serializer):
    step = serializers.CharField(required=False)
    limit = serializers.IntegerField(min_value=1, max_value=500, default=100)
    start = serializers.IntegerField(min_value=0, max_value=2**31 - 1, default=0, help_text="Set by `next`.")


class AttemptList(OrganizationView):
    @documented("list_run_attempts", base.page_of(AttemptSerializer), query=AttemptQuery)
    def get(self, request: Request, org: str, key: UUID) -> Response:
        """List every attempt, oldest first, with secrets masked."""
        run, query = self.find(Run.objects.all(), key=key), self.read(AttemptQuery, request.query_params)
        if "step" in query and query["step"] not in (names := outline(run.version_id).nodes):
            raise exceptions.ValidationError({"step": unknown("step", query["step"], names)})
        found: list[dict[str, Any]] = []
        following, size = None, 0
        for attempt in attempts_of(run, query.get("step"), query["start"]):
            if attempt["number"] is not None and (len(found) >= query["limit"] or size > _PAGE_BYTES):
                following = replace_query_param(request.build_absolute_uri(), "start", attempt["number"])
                break
            found.append(attempt)
            size += len(jsontext.encode(attempt))
        results = with_contents(run, list(AttemptSerializer(found, many=True).data))
        return Response({"results": results, "next": following})
