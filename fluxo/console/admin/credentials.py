from typing import Any

from django.contrib import messages
from django.contrib.admin import register
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.views.decorators.http import require_POST

from fluxo.console.editor import Layout, PickedAdmin
from fluxo.console.operations import back
from fluxo.console.schemas import schema_of
from fluxo.console.scoped import require
from fluxo.console.site import site
from fluxo.core.credentials.store import SHARED, open_credential, rate_key
from fluxo.core.credentials.types import CredentialType, credential_types
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.models import Credential, Role
from fluxo.core.sections.credentials import Frame
from fluxo.masking import Masker
from fluxo.outbound import OutboundError


@register(Credential, site=site)
class CredentialAdmin(PickedAdmin):
    picked_key = "type"
    template = "console/credential.html"
    list_display = ["name", "type", "environments"]
    empty_hint = "Keys, passwords and accounts that triggers and steps use. They are stored encrypted."

    def type(self, row: Credential) -> str:
        return str(row.definition["type"])

    def environments(self, row: Credential) -> str:
        return ", ".join(row.definition.get("environments", ["all"]))

    def options(self) -> dict[str, list[Any]]:
        return {"What kind of secret is it?": list(credential_types)}

    def layout(self, request: HttpRequest, definition: dict[str, Any]) -> Layout:
        kind = credential_types[definition["type"]]
        own = schema_of(kind.Fields)
        per_environment = {
            "title": "Per environment",
            "description": "Values that differ per environment. It then works in those environments only.",
            "type": "object",
            "x-keys": "environments",
            "additionalProperties": own | {"required": []},
        }
        frame = schema_of(Frame)["properties"]
        more = {"hosts": frame["hosts"], rate_key(kind): frame["rate"], "environments": per_environment}
        return Layout(own | {"properties": own["properties"] | more})

    def details(self, request: HttpRequest, row: Credential) -> dict[str, Any]:
        kind = credential_types[row.definition["type"]]
        places = {each: kind.connect_url(row, each) for each in row.definition.get("environments", [SHARED])}
        can_test = type(kind).test is not CredentialType.test
        own = {"kind": kind, "places": places, "can_test": can_test, "panel": kind.panel(row)}
        return super().details(request, row) | own

    def get_urls(self) -> list[URLPattern]:
        def test(request: HttpRequest, object_id: str) -> HttpResponse:
            row, mask = self.find(request, object_id), Masker(())
            require(request, Role.MANAGE)
            try:
                opened = open_credential(row, request.POST.get("environment", SHARED))
                mask = mask.plus(opened.secrets)
                reached = credential_types[opened.type].test(opened)
            except (CredentialError, OutboundError) as error:
                messages.error(request, mask(str(error)))
            else:
                messages.success(request, reached or "There is nothing to try this credential on.")
            return back(request)

        return [self.route("<object_id>/test/", require_POST(test), "test"), *super().get_urls()]
