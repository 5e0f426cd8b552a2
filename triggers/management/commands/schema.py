"""The file's JSON Schema. It errs on the side of allowing, since `apply` takes shorthands that models do not show."""

from typing import Any

from fluxo import jsontext
from fluxo.console.schemas import Schema, schema_of
from fluxo.core.credentials.types import credential_types
from fluxo.core.definitions.apply import OrganizationSpec
from fluxo.core.definitions.document import FORMAT, unstored
from fluxo.core.definitions.sections import in_order
from fluxo.core.management.base import FluxoCommand
from fluxo.schema.registry import OWN_PREFIX, Registry
from runs.actions.base import actions
from triggers.spec.kinds import kinds

_STEP = {"$ref": "#/$defs/step"}
_FROM_ENV = {"type": "object", "properties": {"env": {"type": "string"}}, "required": ["env"]}
_KEPT = ("description", "default", "enum", "const", "minimum", "maximum", "examples")


class Command(FluxoCommand):
    help = "Print the JSON Schema of the file, for editors, with what your installed packages add."
    needs_database = False

    def handle(self, **options: Any) -> None:
        entries = {each.name: schema_of(each.spec) if hasattr(each, "spec") else {} for each in in_order()}
        entries |= {name: schema_of(each.spec) for name, each in unstored.items()}
        step = entries["workflows"]["properties"]["steps"]["items"]
        by_section = {name: _loose(schema) for name, schema in entries.items()}
        by_section["triggers"] = _with_settings(by_section["triggers"], "kind", kinds)
        by_section["credentials"] = _credential(by_section["credentials"])
        maps = {
            name: {"type": ["object", "null"], "additionalProperties": own}
            for name, own in by_section.items()
        }
        schema = {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "A Fluxo file",
            "type": "object",
            "properties": {
                "fluxo": {"const": FORMAT},
                "organization": _loose(schema_of(OrganizationSpec)),
                **maps,
            },
            "additionalProperties": False,
            "$defs": {"step": _with_settings(_loose_map(step), "action", actions)},
        }
        self.stdout.write(jsontext.pretty(schema))


def _loose(schema: Schema) -> Schema:
    """Allow null for anything, one element for a list, and a plain value such as `once` for a map."""
    if schema.get("x-recursive") or {"action", "with"} <= schema.get("properties", {}).keys():
        return _STEP
    if "properties" in schema:
        return _loose_map(schema)
    loose = {key: schema[key] for key in _KEPT if key in schema}
    if "enum" in loose:
        loose["enum"] = [*loose["enum"], None]
    if schema.get("type") == "array":
        return loose | {"items": _loose(schema.get("items", {}))}
    if isinstance(inner := schema.get("additionalProperties"), dict):
        loose["additionalProperties"] = _loose(inner)
    return loose | (
        {"type": [schema["type"], "null"]} if "type" in schema and "examples" not in schema else {}
    )


def _loose_map(schema: Schema) -> Schema:
    loose: Schema = {key: schema[key] for key in ("description", "required") if key in schema}
    loose["properties"] = {name: _loose(own) for name, own in schema["properties"].items()}
    return loose | {"additionalProperties": schema.get("x-open", False)}


def _chosen_by(key: str, registry: Registry[Any], choices: dict[str, Schema]) -> list[Schema]:
    return [
        {"if": {"properties": {key: {"enum": _names(registry, name)}}, "required": [key]}, "then": then}
        for name, then in choices.items()
    ]


def _names(registry: Registry[Any], name: str) -> list[str]:
    return [each for each in (name, OWN_PREFIX + name) if registry.get(each) is registry[name]]


def _with_settings(schema: Schema, key: str, registry: Registry[Any]) -> Schema:
    choices = {}
    for each in registry:
        settings = _loose(schema_of(each.Settings))
        settings["additionalProperties"] = each.Settings.model_config.get("extra") == "allow"
        choices[each.name] = {"properties": {"with": settings}}
    schema["properties"][key] = {"enum": [name for each in registry for name in _names(registry, each.name)]}
    return schema | {"allOf": _chosen_by(key, registry, choices)}


def _credential(frame: Schema) -> Schema:
    """No field is required, because a secret may be stored already, or given for each environment."""
    shared, choices = dict.fromkeys([*frame["properties"], OWN_PREFIX + "rate"], True), {}
    for each in credential_types:
        fields = {
            name: {"description": own.get("description", ""), "anyOf": [_loose(own), _FROM_ENV]}
            for name, own in schema_of(each.Fields)["properties"].items()
        }
        in_one = {"additionalProperties": {"properties": fields, "additionalProperties": False}}
        choices[each.name] = {
            "properties": shared | fields | {"environments": in_one},
            "additionalProperties": False,
        }
    frame["properties"]["type"] = {
        "enum": [name for each in choices for name in _names(credential_types, each)]
    }
    return frame | {"additionalProperties": True, "allOf": _chosen_by("type", credential_types, choices)}
