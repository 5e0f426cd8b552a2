from typing import Any
from uuid import UUID

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions
from rest_framework.request import Request
from rest_framework.response import Response

from fluxo.api.base import Paging, documented, page_of
from fluxo.api.json import TooLarge
from fluxo.schema import bodies
from triggers.contacts import exports
from triggers.contacts.api.channels import ChannelView
from triggers.contacts.api.contacts import CSV_RESPONSE, CsvView
from triggers.contacts.api.serializers import ImportOptionsSerializer, ImportSerializer
from triggers.contacts.imports import uploads
from triggers.contacts.imports.options import MAX_SIZE, TOO_LARGE, Options
from triggers.contacts.models import Import

_IMPORTS = Import.objects.select_related("organization", "channel")


class ImportView(ChannelView):
    def record(self, channel: str, key: UUID) -> Import:
        record: Import = self.find(_IMPORTS, key=key, channel=self.channel(channel).pk)
        return record

    def options_in(self, given: Any, earlier: dict[str, Any]) -> tuple[Options, bool]:
        values = self.read(ImportOptionsSerializer, given)
        preview = values.pop("preview")
        return Options.read(earlier | values), preview


def _accepted(record: Import) -> Response:
    shown = ImportSerializer(record).data
    return Response(shown, status=202, headers={"Location": shown["url"]})


class ImportList(ImportView):
    @documented("list_imports", page_of(ImportSerializer), query=Paging)
    def get(self, request: Request, org: str, channel: str) -> Response:
        rows = _IMPORTS.filter(channel=self.channel(channel).pk)
        return self.page(rows, ImportSerializer, self.read(Paging, request.query_params))

    @documented(
        "import_contacts",
        ImportSerializer,
        status=202,
        query=ImportOptionsSerializer,
        body=dict.fromkeys(("text/csv", exports.XLSX), OpenApiTypes.BINARY),
    )
    def post(self, request: Request, org: str, channel: str) -> Response:
        known, (options, preview) = self.channel(channel), self.options_in(request.query_params.dict(), {})
        if request.content_type.startswith("multipart/"):
            raise exceptions.UnsupportedMediaType("", "Send the file itself as the body: curl --data-binary.")
        declared = request.META.get("CONTENT_LENGTH") or ""
        if declared.isdecimal() and int(declared) > MAX_SIZE:
            raise TooLarge(TOO_LARGE)
        record = uploads.new_import(known, options, self.actor)
        try:
            size = int(declared) if declared.isdecimal() else 0
            uploads.upload(record, bodies.stream_of(request._request).read, size, preview=preview)
        except uploads.TooLarge:
            raise TooLarge(TOO_LARGE) from None
        return _accepted(record)


class ImportDetail(ImportView):
    @documented("get_import", ImportSerializer)
    def get(self, request: Request, org: str, channel: str, key: UUID) -> Response:
        return Response(ImportSerializer(self.record(channel, key)).data)


class ImportStart(ImportView):
    @documented("start_import", ImportSerializer, status=202, body=ImportOptionsSerializer)
    def post(self, request: Request, org: str, channel: str, key: UUID) -> Response:
        """Start an import after its preview, or again after a failure, with the option that settles it."""
        record = self.record(channel, key)
        options, preview = self.options_in(request.data, record.options)
        uploads.start(record, options, preview=preview)
        return _accepted(record)


class RefusedRows(ImportView, CsvView):
    @extend_schema(operation_id="get_refused_rows", responses=CSV_RESPONSE)
    def get(self, request: Request, org: str, channel: str, key: UUID) -> HttpResponseBase:
        return exports.refused_rows(self.record(channel, key))
