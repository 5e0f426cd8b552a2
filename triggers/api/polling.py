from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from fluxo.api import base
from fluxo.core.models import Role
from fluxo.schema.problems import Conflict
from triggers.api.triggers import TriggerView
from triggers.pipeline import Actor, Plan, plan_of
from triggers.polling import state as states
from triggers.polling.kind import PollingKind


@extend_schema_serializer(component_name="LookState")  # the released name
class PollStateSerializer(base.Serializer):
    first_listed_at = serializers.DateTimeField(
        allow_null=True, help_text="When this source was first listed."
    )
    primed = serializers.BooleanField(help_text="Whether that poll only primed.")
    succeeded_at = serializers.DateTimeField(allow_null=True)
    next_look_at = serializers.DateTimeField(allow_null=True, help_text="Allows for backoff.")
    last_item = serializers.CharField(allow_null=True, help_text="For people: newness does not rest on it.")
    waiting = serializers.IntegerField(help_text="Items that were found and have not fired yet.")
    failures = serializers.IntegerField(help_text="Failed polls in a row.")
    cursor = base.DataField()


class PollingView(TriggerView):
    def plan(self, slug: str) -> Plan:
        plan = plan_of(self.trigger(slug).pk)
        if not isinstance(plan.kind, PollingKind):
            raise Conflict(f"A trigger of kind {plan.kind.name} does not poll, so it has no such state.")
        return plan


class PollState(PollingView):
    @base.documented("get_look_state", PollStateSerializer)
    def get(self, request: Request, org: str, slug: str) -> Response:
        return Response(PollStateSerializer(states.read(self.plan(slug))).data)


class PollReset(PollingView):
    write_role = Role.MANAGE

    @base.documented("reset_look_state", PollStateSerializer)
    def post(self, request: Request, org: str, slug: str) -> Response:
        """Forget what was seen at the source, and the items that wait. The next poll is a first one."""
        states.reset(plan := self.plan(slug), Actor(self.actor))
        return Response(PollStateSerializer(states.read(plan)).data)
