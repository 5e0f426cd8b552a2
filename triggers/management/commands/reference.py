from collections.abc import Iterator
from typing import Any

from fluxo import jsontext
from fluxo.console.schemas import Schema, schema_of
from fluxo.core.credentials.types import credential_types
from fluxo.core.management.base import FluxoCommand
from fluxo.schema import specs
from runs.actions.base import actions
from triggers.spec.kinds import Kind, kinds

_TYPES = {"string": "text", "boolean": "true or false", "object": "map"}
_LEAD = """# Reference of settings

The keys under `with` of every kind of trigger and every action, and the fields of every credential.
`fluxo reference` prints this page from the code, with what your installed packages add. A key in bold is
required. [The file](file.md) has the keys that all triggers and steps share."""


def _value(schema: Schema) -> str:
    if "enum" in schema:
        return ", ".join(f"`{each}`" for each in schema["enum"])
    if schema.get("type") == "array":
        return f"list of {_value(schema['items'])}"
    if "examples" in schema:
        return f"such as {schema['examples'][0]}"
    if schema.get("x-widget") in ("template", "expression", "secret"):
        return str(schema["x-widget"])
    return _TYPES.get(schema.get("type", ""), str(schema.get("type", "any value")))


def _rows(schema: Schema, prefix: str = "") -> Iterator[str]:
    for key, own in schema["properties"].items():
        name = f"**`{prefix}{key}`**" if key in schema.get("required", ()) else f"`{prefix}{key}`"
        default = own.get("default")
        shown = "" if default in (None, "", [], {}) else "`" + jsontext.dumps(default).replace('"', "") + "`"
        yield f"| {name} | {_value(own)} | {shown} | {own.get('description', '')} |"
        if "properties" in own:
            yield from _rows(own, f"{prefix}{key}.")


def _entry(name: str, lead: str, spec: type[specs.Spec]) -> str:
    table = ["| Key | Value | Default | Meaning |", "|---|---|---|---|", *_rows(schema_of(spec))]
    return f"### `{name}`\n\n{lead}\n\n" + "\n".join(table)


def _about(kind: Kind) -> str:
    said = [kind.description]
    if shared := [f"`{key}`" for key, is_taken in kind.takes.items() if is_taken]:
        said.append(f"Takes {', '.join(shared)}.")
    if kind.credential_types:
        said.append(f"Credential: {', '.join(f'`{name}`' for name in kind.credential_types)}.")
    if fields := kind.item_schema.get("properties"):
        said.append(f"`{{Item}}` has {', '.join(f'`{name}`' for name in fields)}.")
    return " ".join(said)


class Command(FluxoCommand):
    help = "Print the settings of every installed kind, action and credential type, as Markdown."
    needs_database = False

    def handle(self, **options: Any) -> None:
        parts = {
            "Kinds of trigger": [_entry(each.name, _about(each), each.Settings) for each in kinds],
            "Actions": [_entry(each.name, f"{each.label}.", each.Settings) for each in actions],
            "Credentials": [_entry(each.name, f"{each.label}.", each.Fields) for each in credential_types],
        }
        sections = ("\n\n".join([f"## {title}", *sorted(entries)]) for title, entries in parts.items())
        self.stdout.write("\n\n".join([_LEAD, *sections]))
