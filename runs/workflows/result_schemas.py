"""The fields of a step's result, from the step as it is written. It may be a draft that is not valid yet."""

from typing import Any

from fluxo.core.catalog import Catalog
from fluxo.schema.types import OPEN, record
from runs.actions.base import actions

Draft = dict[str, Any]
Schema = dict[str, Any]
_ON_EVERY_RESULT = "failed error skipped"


def steps_in(holder: Any, key: str = "steps") -> list[Draft]:
    steps = holder.get(key) if isinstance(holder, dict) else None
    return [step if isinstance(step, dict) else {} for step in steps] if isinstance(steps, list) else []


def _own_fields(step: Draft, catalog: Catalog | None) -> Schema | None:
    """Return None if its action does not list them."""
    if inner := steps_in(step):
        named = (each for each in inner if isinstance(each.get("name"), str))
        return {each["name"]: result_schema(each, catalog) for each in named}
    action, settings = actions.get(str(step.get("action"))), step.get("with")
    if action and action.gives_its_settings and isinstance(settings, dict):
        return {name: {} for name in settings}
    if not (action and action.result_fields):
        return None
    details = action.result_details(settings, catalog) if catalog and isinstance(settings, dict) else {}
    return {name: details.get(name, {}) for name in action.result_fields.split()}


def pass_schema(step: Draft, catalog: Catalog | None = None) -> Schema:
    """Describe one call or one pass through a block, which is what the step itself can read of its result."""
    own = _own_fields(step, catalog)
    added = record(f"{'collected' * ('repeat' in step)} {_ON_EVERY_RESULT}")["properties"]
    return {"properties": (own or {}) | added | (own or {}), OPEN: own is None}


def result_schema(step: Draft, catalog: Catalog | None = None) -> Schema:
    """Describe what later steps read."""
    one = pass_schema(step, catalog)
    return record(f"errors {_ON_EVERY_RESULT}", results={"items": one}) if "for_each" in step else one
