"""The OpenAPI document of one organization's webhooks, with their types."""

from functools import reduce
from typing import Any
from urllib.parse import quote

from django.conf import settings
from drf_spectacular.types import OpenApiTypes
from rest_framework.request import Request
from rest_framework.response import Response

from fluxo import __version__
from fluxo.api.base import OrganizationView, documented
from fluxo.core.catalog import catalog
from fluxo.core.models import Organization
from fluxo.schema.problems import Path
from fluxo.schema.types import as_uri, with_references
from triggers.kinds.webhook import samples
from triggers.kinds.webhook.coercion import demands, path_in_item
from triggers.kinds.webhook.formats import MEDIA_TYPES
from triggers.kinds.webhook.reading import reader_of
from triggers.models import Trigger
from triggers.pipeline import Plan, plan_of
from triggers.pipeline.plans import preload

_SCHEMAS = "#/components/schemas/"
_KEY = {"type": ["string", "null"], "format": "uuid"}
_TEXT = {"type": "string"}
# No type can have these names, since they hold a dot.
_RESPONSES = {
    "Fluxo.Stored": {
        "type": "object",
        "required": ["key", "duplicate_of", "reason"],
        "properties": {"key": _KEY, "duplicate_of": _KEY, "reason": _TEXT},
    },
    "Fluxo.Refusal": {
        "type": "object",
        "required": ["errors"],
        "properties": {
            "key": _KEY,
            "errors": {
                "type": "array",
                "items": {"type": "object", "properties": {"path": _TEXT, "message": _TEXT}},
            },
        },
    },
}
_STATUSES = {
    "200": "Stored; also when filtered out or a duplicate.",
    "400": "The data cannot be read, or does not fit.",
    "401": "The key or signature is missing or wrong.",
    "408": "The body stopped coming.",
    "413": "The body is larger than 10 MB.",
    "500": "The run could not be started.",
    "503": "The webhook is disabled, or the database is unavailable.",
}
_API_KEY = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic", "description": "The key is the password."},
    "query": {"type": "apiKey", "in": "query", "name": "api_key"},
}


class _Components:
    """Collects only the types that a webhook uses, since the document is for people outside."""

    def __init__(self, types: dict[str, Any]) -> None:
        self._types = types
        self.schemas: dict[str, Any] = dict(_RESPONSES)

    def add(self, name: str, schema: dict[str, Any]) -> str:
        # OpenAPI allows plain letters only, and Fluxo's names allow any.
        name = quote(name).replace("%", ".")
        if name not in self.schemas:
            self.schemas[name] = {}
            self.schemas[name] = self.linked(
                {k: v for k, v in schema.items() if k not in ("$id", "$schema")}, name
            )
        return _SCHEMAS + name

    def linked(self, schema: dict[str, Any], owner: str = "") -> Any:
        def link(reference: str) -> str:
            name, _, pointer = reference.partition("#")
            if name and name not in self._types:
                return reference
            return (self.add(name, self._types[name]) if name else _SCHEMAS + owner) + as_uri(pointer)

        return with_references(schema, link)


def _at(path: Path, schema: dict[str, Any]) -> dict[str, Any]:
    def around(inner: dict[str, Any], step: str | int) -> dict[str, Any]:
        return {"type": "array"} if isinstance(step, int) else {"type": "object", "properties": {step: inner}}

    return reduce(around, reversed(path), schema)


def _combined(keyword: str, schemas: list[dict[str, Any]]) -> dict[str, Any]:
    distinct = [each for index, each in enumerate(schemas) if each not in schemas[:index]]
    return {keyword: distinct} if len(distinct) > 1 else next(iter(distinct), {})


def _body_schema(plan: Plan, components: _Components) -> dict[str, Any]:
    routes = [[_at(path, schema) for path, schema in demands(plan, route)] for route in plan.routes]
    schema = components.linked(_combined("anyOf", [_combined("allOf", own) for own in routes]))
    if plan.spec.items:
        batch = path_in_item(plan, plan.spec.items)
        schema = {} if batch is None else _at(batch, {"type": "array", "items": schema})
    if own := plan.settings.json_body_schema:
        schema = {"allOf": [schema, {"$ref": components.add(f"{plan.trigger.slug}.schema", own)}]}
    return dict(schema)


def _security(plan: Plan) -> dict[str, dict[str, Any]]:
    auth, header = plan.settings.auth, reader_of(plan).sender.header
    if not header:
        return dict(_API_KEY) if auth == "api_key" else {}
    return {
        f"{auth}.{header}": {"type": "apiKey", "in": "header", "name": header, "description": f"auth: {auth}"}
    }


def _operation(plan: Plan, method: str, components: _Components) -> dict[str, Any]:
    schema, data_type = _body_schema(plan, components), plan.settings.data_type
    about_id = "Calls with the same key start one run, unless the webhook or its sender has an id of its own."
    operation: dict[str, Any] = {
        "operationId": plan.trigger.slug
        + ("" if method == plan.settings.methods[0] else f".{method.lower()}"),
        "summary": str(plan.trigger),
        "tags": [plan.spec.environment],
        "security": [{name: []} for name in _security(plan)],
        "parameters": [{"name": "Idempotency-Key", "in": "header", "schema": _TEXT, "description": about_id}],
        "responses": {
            status: {
                "description": meaning,
                "content": {
                    "application/json": {
                        "schema": {"$ref": f"{_SCHEMAS}Fluxo.{'Stored' if status == '200' else 'Refusal'}"}
                    }
                },
            }
            for status, meaning in _STATUSES.items()
        },
    }
    if reply := plan.settings.reply:
        del operation["responses"]["200"]
        content = {"content": {reply.content_type: {"example": reply.body}}} if reply.body else {}
        operation["responses"][str(reply.status)] = {"description": _STATUSES["200"], **content}
    if plan.settings.respond:
        operation["responses"]["default"] = {
            "description": "What the run responds, which may have any status."
        }
    if method == "GET":
        operation["parameters"].append({"name": "data", "in": "query", "explode": True, "schema": schema})
        return operation
    if data_type == "none":
        return operation
    example = samples.body_for(plan, data_type) if data_type in ("xml", "text") else samples.data_for(plan)
    taken = {MEDIA_TYPES[data_type]: {"schema": schema, "example": example}}
    return operation | {"requestBody": {"required": True, "content": taken}}


def document(organization: Organization) -> dict[str, Any]:
    webhooks = Trigger.objects.filter(organization=organization, kind="webhook", removed_at=None)
    preload(set(keys := list(webhooks.order_by("slug").values_list("pk", flat=True))))
    plans = [plan_of(pk) for pk in keys]
    components = _Components(catalog(organization.pk).types.schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": f"Webhooks of {organization}", "version": __version__},
        "servers": [{"url": settings.FLUXO_PUBLIC_URL}],
        "paths": {
            f"/organizations/{organization.slug}/webhooks/{plan.trigger.slug}": {
                method.lower(): _operation(plan, method, components) for method in plan.settings.methods
            }
            for plan in plans
        },
        "components": {
            "schemas": components.schemas,
            "securitySchemes": {name: scheme for plan in plans for name, scheme in _security(plan).items()},
        },
    }


class WebhooksSchema(OrganizationView):
    @documented("webhooks_schema", OpenApiTypes.OBJECT)
    def get(self, request: Request, org: str) -> Response:
        """An OpenAPI document of the organization's webhooks, with their types."""
        return Response(document(self.organization))
