"""The API of a run's files."""

from typing import Any
from uuid import UUID

from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from fluxo.api import base
from fluxo.api.base import OrganizationView, documented
from runs.files.models import StoredFile
from runs.files.showing import SECRET, download, files_of
from runs.models import Run


class FileSerializer(base.Serializer):
    key = serializers.UUIDField()
    step = serializers.CharField()
    name = serializers.CharField()
    content_type = serializers.CharField()
    size = serializers.IntegerField()
    secret = serializers.BooleanField(help_text="If so, it cannot be downloaded.")


class FileList(OrganizationView):
    @documented("list_run_files", base.page_of(FileSerializer), query=base.Paging)
    def get(self, request: Request, org: str, key: UUID) -> Response:
        """List the files that the run's steps made or downloaded."""
        run = self.find(Run.objects.only("pk"), key=key)
        return self.page(files_of(run), FileSerializer, self.read(base.Paging, request.query_params))


class FileContent(OrganizationView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Take any Accept header, since a client that downloads seldom asks for JSON."""
        return super().perform_content_negotiation(request, force=True)

    @documented("download_run_file", OpenApiTypes.BINARY, media_type="application/octet-stream")
    def get(self, request: Request, org: str, key: UUID, file: UUID) -> FileResponse:
        row = self.find(StoredFile.objects.all(), run=key, key=file)
        if row.secret:
            raise exceptions.PermissionDenied(f"This file is given to nobody. {SECRET}")
        return download(row.name, bytes(row.content))
