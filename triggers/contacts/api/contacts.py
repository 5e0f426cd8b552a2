from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from fluxo.api.base import documented, page_of
from fluxo.api.errors import RefusalSerializer
from fluxo.expressions import show
from triggers.contacts import attributes, changes, events, exports, reading, selection
from triggers.contacts.api import serializers
from triggers.contacts.api.channels import ChannelView
from triggers.contacts.api.serializers import (
    ContactEventSerializer,
    ContactSerializer,
    HistoryEntrySerializer,
)
from triggers.contacts.changes import Edit, Occurrence, Origin
from triggers.contacts.channels import KnownChannel
from triggers.contacts.models import ContactEvent, Source
from triggers.contacts.reading import Profile

CSV_RESPONSE: dict[Any, Any] = {
    (200, "text/csv"): OpenApiTypes.STR,
    **dict.fromkeys((400, 401, 404, 503), RefusalSerializer),
}
# The field that an event of each type needs, then the one that it may have.
_ITEM_FIELDS = {
    Source.TRACKED: ("event", "properties"),
    Source.FORM: ("form", "answers"),
    Source.CLICK: ("campaign", "url"),
}


class ContactView(ChannelView):
    def contact(self, channel: str, contact_id: str) -> Profile:
        if (profile := reading.find(self.channel(channel), contact_id)) is None:
            raise exceptions.NotFound(f"There is no contact {show(contact_id)}.")
        return profile

    def selected(self, channel: str) -> selection.Selection:
        known, query = self.channel(channel), self.request.query_params
        if audience := query.get("audience"):
            self.need(known.audience_fault(audience))
        return selection.read(known, query)

    def write(self, channel: KnownChannel, edit: Edit) -> Response:
        return Response(ContactSerializer(changes.write_one(channel, edit, Origin(self.actor)).profile).data)


class ContactList(ContactView):
    @documented("list_contacts", page_of(ContactSerializer), query=serializers.ContactQuery)
    def get(self, request: Request, org: str, channel: str) -> Response:
        query = self.read(serializers.NumberedPaging, request.query_params)
        rows = self.selected(channel).rows().order_by("-pk")
        if "before" in query:
            rows = rows.filter(pk__lt=query["before"])
        found, following = reading.profiles(rows[: query["limit"] + 1]), None
        if len(found) > len(shown := found[: query["limit"]]):
            following = replace_query_param(request.build_absolute_uri(), "before", str(shown[-1].pk))
        return Response({"results": ContactSerializer(shown, many=True).data, "next": following})


class ContactCount(ContactView):
    @documented("count_contacts", serializers.ContactCountSerializer, query=serializers.SelectionQuery)
    def get(self, request: Request, org: str, channel: str) -> Response:
        return Response({"count": self.selected(channel).rows().count()})


class ContactDetail(ContactView):
    @documented("get_contact", ContactSerializer)
    def get(self, request: Request, org: str, channel: str, id: str) -> Response:
        return Response(ContactSerializer(self.contact(channel, id)).data)

    @documented("change_contact", ContactSerializer, body=serializers.ContactChangeSerializer)
    def patch(self, request: Request, org: str, channel: str, id: str) -> Response:
        """Merges `attributes`, creating the contact if need be."""
        known, body = self.channel(channel), self.read(serializers.ContactChangeSerializer, request.data)
        return self.write(known, Edit(id, attributes.checked(body["attributes"], known.spec.types)))

    @documented("delete_contact", None, status=204)
    def delete(self, request: Request, org: str, channel: str, id: str) -> Response:
        changes.delete(self.channel(channel), self.contact(channel, id))
        return Response(status=204)


class ContactEvents(ContactView):
    @documented("list_contact_history", page_of(HistoryEntrySerializer), query=serializers.NumberedPaging)
    def get(self, request: Request, org: str, channel: str, id: str) -> Response:
        """Return the contact's changes and events."""
        query = self.read(serializers.NumberedPaging, request.query_params)
        return self.page(
            ContactEvent.objects.filter(contact=self.contact(channel, id).pk), HistoryEntrySerializer, query
        )

    @documented("add_contact_event", ContactEventSerializer, body=ContactEventSerializer, status=202)
    def post(self, request: Request, org: str, channel: str, id: str) -> Response:
        known = self.channel(channel)
        event = _occurrence(known, self.read(ContactEventSerializer, request.data))
        events.record(known, id, event, self.actor)
        return Response(
            {"type": event.kind.value, **({"id": event.id} if event.id else {}), **event.item}, 202
        )


def _occurrence(channel: KnownChannel, body: dict[str, Any]) -> Occurrence:
    kind = Source(body["type"])
    if (needed := _ITEM_FIELDS[kind][0]) not in body:
        raise exceptions.ValidationError({needed: f"An event of type {kind.value} needs this."})
    if strays := {name for name in body if body[name]} - {"type", "id", *_ITEM_FIELDS[kind]}:
        raise exceptions.ValidationError(
            dict.fromkeys(strays, f"An event of type {kind.value} has no such field.")
        )
    defaults = events.click(channel, body["campaign"]).item if kind == Source.CLICK else {}
    return Occurrence(
        kind, defaults | {name: body[name] for name in _ITEM_FIELDS[kind] if name in body}, body.get("id")
    )


class Member(ContactView):
    @documented("add_member", ContactSerializer)
    def put(self, request: Request, org: str, channel: str, audience: str, id: str) -> Response:
        """Creates the contact if need be."""
        self.need((known := self.channel(channel)).audience_fault(audience))
        return self.write(known, Edit(id, join=[audience]))

    @documented("remove_member", None, status=204)
    def delete(self, request: Request, org: str, channel: str, audience: str, id: str) -> Response:
        self.need((known := self.channel(channel)).audience_fault(audience))
        self.write(known, Edit(self.contact(channel, id).id, leave=[audience]))
        return Response(status=204)


class CsvView(ChannelView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Accept any `Accept` header and any `format`, so that `text/csv` works although refusals are JSON."""
        return super().perform_content_negotiation(request, force=True)


class Export(CsvView, ContactView):
    @extend_schema(
        operation_id="export_contacts",
        parameters=[serializers.ExportQuery],
        responses=CSV_RESPONSE | {(200, exports.XLSX): OpenApiTypes.BINARY},
    )
    def get(self, request: Request, org: str, channel: str) -> HttpResponseBase:
        return exports.contacts(self.selected(channel), request.query_params.get("format", "csv"))
