"""The API of approvals, for those who answer in another system."""

from typing import Any

from django.db.models import F, Q, QuerySet
from django.utils import timezone
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from fluxo.api import base
from fluxo.api.base import OrganizationView, documented, page_of
from fluxo.core.models import Role
from forms_app.approvals import answering, approvers
from forms_app.models import Approval, Outcome


class ApprovalSerializer(base.Serializer):
    key = serializers.UUIDField()
    run = serializers.UUIDField(source="run_id")
    workflow = serializers.CharField()
    environment = serializers.CharField()
    group = serializers.CharField(source="group.slug")
    question = serializers.CharField(allow_blank=True)
    submitter = serializers.CharField(source="submitter_name", allow_blank=True)
    outcome = serializers.ChoiceField(Outcome.values, source="state.value")
    by = serializers.CharField(source="answered_by.username", allow_null=True)
    comment = serializers.CharField(allow_blank=True)
    url = serializers.URLField(help_text="The page on which approvers answer.")
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField(allow_null=True)
    closed_at = serializers.DateTimeField(allow_null=True)


class ApprovalFilters(base.Paging):
    outcome = serializers.ChoiceField(Outcome.values, required=False)
    group = serializers.CharField(required=False)
    run = serializers.UUIDField(required=False)


class AnswerRequest(base.Serializer):
    approved = serializers.BooleanField()
    comment = serializers.CharField(default="", allow_blank=True, max_length=answering.LONGEST_COMMENT)
    by = serializers.CharField(help_text="The username of a member who may answer.")


def _approvals() -> QuerySet[Approval]:
    of_run = {"workflow": F("run__workflow__slug"), "environment": F("run__environment")}
    return Approval.objects.select_related("group", "answered_by").annotate(**of_run)


def _in_state(state: str) -> Q:
    """Match as `Approval.state` does."""
    late = Q(outcome=Outcome.OPEN, expires_at__lte=timezone.now())
    return Q(outcome=state) | late if state == Outcome.TIMED_OUT else Q(outcome=state) & ~late


class ApprovalList(OrganizationView):
    read_role = Role.MANAGE

    @documented("list_approvals", page_of(ApprovalSerializer), query=ApprovalFilters)
    def get(self, request: Request, org: str) -> Response:
        query = self.read(ApprovalFilters, request.query_params)
        rows = _approvals().filter(organization=self.organization)
        lookups = {"group": "group__slug", "run": "run"}
        rows = rows.filter(**{lookup: query[name] for name, lookup in lookups.items() if name in query})
        if "outcome" in query:
            rows = rows.filter(_in_state(query["outcome"]))
        return self.page(rows, ApprovalSerializer, query)

    def _window(self, rows: QuerySet[Any], query: dict[str, Any]) -> tuple[list[Any], str | None]:
        """Page by time, since the keys of approvals are digests."""
        if "before" in query:
            last = self.find(Approval.objects.all(), key=query["before"])
            rows = rows.filter(
                Q(created_at__lt=last.created_at) | Q(created_at=last.created_at, key__lt=last.key)
            )
        found = list(rows.order_by("-created_at", "-key")[: query["limit"] + 1])
        shown = found[: query["limit"]]
        if len(found) == len(shown):
            return shown, None
        return shown, replace_query_param(self.request.build_absolute_uri(), "before", str(shown[-1].key))


class ApprovalDetail(OrganizationView):
    read_role = Role.MANAGE

    @documented("get_approval", ApprovalSerializer)
    def get(self, request: Request, org: str, key: str) -> Response:
        return Response(ApprovalSerializer(self.find(_approvals(), key=key)).data)


class ApprovalAnswer(OrganizationView):
    write_role = Role.MANAGE

    @documented("answer_approval", ApprovalSerializer, body=AnswerRequest)
    def post(self, request: Request, org: str, key: str) -> Response:
        """Answer in a member's name. The first answer counts; sending the same one again does no harm."""
        approval, given = self.find(_approvals(), key=key), self.read(AnswerRequest, request.data)
        if (user := approvers.members_of(approval).filter(username=given["by"]).first()) is None:
            raise exceptions.ValidationError({"by": f'Nobody in "{approval.group.slug}" has this username.'})
        outcome = Outcome.APPROVED if given["approved"] else Outcome.REJECTED
        answering.answer(approval, user, outcome, given["comment"])
        return Response(ApprovalSerializer(approval).data)
