from uuid import UUID

from django.http import HttpResponseBase
from rest_framework.request import Request
from rest_framework.response import Response

from fluxo.api.base import OrganizationView, documented, page_of
from triggers import operations, search
from triggers.api.serializers import EventQuery, EventSerializer, TriggerRunQuery, TriggerRunSerializer
from triggers.models import Event, TriggerRun
from triggers.pipeline import Actor, holds


class TriggerRunList(OrganizationView):
    @documented("list_trigger_runs", page_of(TriggerRunSerializer), query=TriggerRunQuery)
    def get(self, request: Request, org: str) -> HttpResponseBase:
        query = self.read(TriggerRunQuery, request.query_params)
        found = search.find_trigger_runs(self.organization, query)
        return self.page_of_records(found, TriggerRunSerializer, query, "trigger")


class TriggerRunDetail(OrganizationView):
    @documented("get_trigger_run", TriggerRunSerializer)
    def get(self, request: Request, org: str, key: UUID) -> Response:
        return Response(TriggerRunSerializer(self.find(TriggerRun.objects.all(), key=key)).data)


class TriggerRunRetry(OrganizationView):
    @documented("retry_trigger_run", TriggerRunSerializer, status=202)
    def post(self, request: Request, org: str, key: UUID) -> Response:
        """Returns the trigger run that tries again."""
        retried = operations.retry(self.find(TriggerRun.objects.all(), key=key), Actor(self.actor))
        return Response(TriggerRunSerializer(retried).data, status=202)


class TriggerRunAbort(OrganizationView):
    @documented("abort_trigger_run", TriggerRunSerializer)
    def post(self, request: Request, org: str, key: UUID) -> Response:
        aborted = operations.abort(self.find(TriggerRun.objects.all(), key=key), Actor(self.actor))
        return Response(TriggerRunSerializer(aborted).data)


class EventList(OrganizationView):
    @documented("list_events", page_of(EventSerializer), query=EventQuery)
    def get(self, request: Request, org: str) -> HttpResponseBase:
        query = self.read(EventQuery, request.query_params)
        return self.page_of_records(
            search.find_events(self.organization, query), EventSerializer, query, "trigger"
        )


class EventView(OrganizationView):
    def event(self, key: UUID) -> Event:
        event: Event = self.find(Event.objects.all(), key=key)
        return event


class EventDetail(EventView):
    @documented("get_event", EventSerializer)
    def get(self, request: Request, org: str, key: UUID) -> Response:
        return Response(EventSerializer(self.event(key)).data)


class HeldStart(EventView):
    @documented("start_held_run", EventSerializer)
    def post(self, request: Request, org: str, key: UUID) -> Response:
        """Start a held event's run now."""
        holds.start_early(self.event(key).key, self.actor)
        return Response(EventSerializer(self.event(key)).data)


class HeldCancel(EventView):
    @documented("cancel_held_run", EventSerializer)
    def post(self, request: Request, org: str, key: UUID) -> Response:
        holds.cancel(self.event(key).key, self.actor)
        return Response(EventSerializer(self.event(key)).data)
