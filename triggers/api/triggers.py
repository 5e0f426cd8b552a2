from django.db.models import QuerySet
from rest_framework.request import Request
from rest_framework.response import Response

from fluxo.api.base import OrganizationView, documented, page_of
from fluxo.core.models import Role
from triggers import operations
from triggers.api.serializers import TriggerQuery, TriggerRunSerializer, TriggerSerializer
from triggers.models import Trigger
from triggers.monitoring.health import with_health, with_retrying_runs
from triggers.pipeline import Actor


def _triggers() -> QuerySet[Trigger]:
    return with_retrying_runs(with_health(Trigger.objects.filter(removed_at=None)))


class TriggerView(OrganizationView):
    def trigger(self, slug: str) -> Trigger:
        trigger: Trigger = self.find(_triggers(), slug=slug)
        return trigger


class TriggerList(OrganizationView):
    @documented("list_triggers", page_of(TriggerSerializer), query=TriggerQuery)
    def get(self, request: Request, org: str) -> Response:
        query = self.read(TriggerQuery, request.query_params)
        wanted = {name: query[name] for name in ("kind", "environment") if name in query}
        return self.page(
            _triggers().filter(organization=self.organization, **wanted), TriggerSerializer, query
        )


class TriggerDetail(TriggerView):
    @documented("get_trigger", TriggerSerializer)
    def get(self, request: Request, org: str, slug: str) -> Response:
        return Response(TriggerSerializer(self.trigger(slug)).data)


class TriggerFire(TriggerView):
    @documented("fire_trigger", TriggerRunSerializer, status=202)
    def post(self, request: Request, org: str, slug: str) -> Response:
        """Start now."""
        return Response(
            TriggerRunSerializer(operations.start_now(self.trigger(slug), Actor(self.actor))).data, status=202
        )


class TriggerSwitch(TriggerView):
    write_role = Role.MANAGE

    def switch(self, slug: str, enabled: bool) -> Response:
        operations.set_enabled(self.trigger(slug), enabled, self.actor)
        return Response(TriggerSerializer(self.trigger(slug)).data)


class TriggerEnable(TriggerSwitch):
    @documented("enable_trigger", TriggerSerializer)
    def post(self, request: Request, org: str, slug: str) -> Response:
        return self.switch(slug, True)


class TriggerDisable(TriggerSwitch):
    @documented("disable_trigger", TriggerSerializer)
    def post(self, request: Request, org: str, slug: str) -> Response:
        return self.switch(slug, False)
