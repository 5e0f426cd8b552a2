from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from fluxo.api import base
from fluxo.api.base import DataField, OrganizationView, documented
from fluxo.api.errors import ProblemSerializer
from fluxo.core.definitions.document import export, slug_in
from fluxo.core.models import Role
from fluxo.schema.problems import Problem, Refused
from triggers.deploying import deploy


class ApplyQuery(base.Serializer):
    dry_run = serializers.BooleanField(default=False, help_text="Only say what would change.")
    prune = serializers.BooleanField(default=False, help_text="Remove what the document leaves out.")


class DefinitionChangeSerializer(base.Serializer):
    section = serializers.CharField()
    slug = serializers.CharField()
    summary = serializers.CharField()
    values = DataField(help_text="Each changed value's `path`, `old` and `new`. Never a secret.")
    earlier = DataField(
        help_text="In a dry run: `actor`, `at` and `summary` of the edits that it would undo."
    )


class AppliedSerializer(base.Serializer):
    changes = DefinitionChangeSerializer(many=True)
    warnings = ProblemSerializer(many=True)
    backtests = DataField(help_text="In a dry run: `trigger`, `summary` and `details` of each.")


class Apply(OrganizationView):
    write_role = Role.MANAGE

    @documented("apply", AppliedSerializer, query=ApplyQuery, body=OpenApiTypes.OBJECT)
    def post(self, request: Request, org: str) -> Response:
        """Apply the file's content, all or nothing. The server resolves no `{env: NAME}`."""
        # A misspelt or empty dry_run must not make it a real one.
        if strangers := request.query_params.keys() - ApplyQuery().fields.keys():
            raise Refused(*(Problem((name,), "There is no such parameter.") for name in strangers))
        options = self.read(ApplyQuery, request.query_params.dict())
        if slug_in(request.data) not in (None, self.organization.slug):
            raise Refused(
                Problem(("organization", "slug"), f'This token is for "{self.organization.slug}" only.')
            )
        return Response(deploy(request.data, actor=self.actor, **options))


class Export(OrganizationView):
    read_role = Role.MANAGE

    @documented("export", OpenApiTypes.OBJECT)
    def get(self, request: Request, org: str) -> Response:
        """The organization as a document for `apply`, without secrets."""
        return Response(export(self.organization))
