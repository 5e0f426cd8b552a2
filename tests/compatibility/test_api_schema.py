"""The OpenAPI document keeps every released route, method, parameter and field."""

import pytest

from tests.compatibility import facts

_PREFIX = "/api/v1/organizations/{org}/"


def fields(schema, components, path="", inside=()):
    """Yield each field as `path.name` and each choice as `path=value`, whatever the components are named."""
    if reference := schema.get("$ref"):
        if reference not in inside:
            yield from fields(
                components[reference.rpartition("/")[2]], components, path, (*inside, reference)
            )
        return
    for part in (*schema.get("allOf", ()), *schema.get("oneOf", ()), *schema.get("anyOf", ())):
        yield from fields(part, components, path, inside)
    yield from (f"{path}={choice}" for choice in schema.get("enum", ()))
    if "items" in schema:
        yield from fields(schema["items"], components, f"{path}[]", inside)
    for name, own in schema.get("properties", {}).items():
        yield (inner := f"{path}.{name}".lstrip("."))
        yield from fields(own, components, inner, inside)


def body_fields(body, components):
    for media_type, content in body.get("content", {}).items():
        yield media_type
        yield from fields(content["schema"], components)


def described(route, operation, components):
    query = {
        each["name"]: each["schema"] for each in operation.get("parameters", ()) if each["in"] == "query"
    }
    yield f"{route} query", fields({"properties": query}, components)
    yield f"{route} request", body_fields(operation.get("requestBody", {}), components)
    for status, response in operation["responses"].items():
        if status.startswith("2"):  # refusals are alike on all routes, and test_api_responses holds them
            yield f"{route} {status}", body_fields(response, components)


@pytest.mark.once
def test_no_route_parameter_or_field_is_lost(stack):
    stack.web()
    document = stack.request("GET", "/api/v1/schema", headers={"Accept": "application/json"}).json()
    offered = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path.removeprefix(_PREFIX)}"
            for subject, found in described(route, operation, document["components"]["schemas"]):
                if (words := set(found)) or subject.endswith("204"):
                    offered[subject] = words
    assert facts.lost("api-schema", offered) == []
