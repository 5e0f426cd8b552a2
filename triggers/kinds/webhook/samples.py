"""Made-up data that fits a webhook's types, for the line that its page offers to try it with."""

import math
import re
import string
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from typing import Any
from urllib.parse import urlencode

import xmltodict

from fluxo import expressions, jsontext
from fluxo.schema.problems import Path
from fluxo.schema.types import FORMAT_EXAMPLES, Part, Types
from triggers.kinds.webhook import forms, xsd
from triggers.kinds.webhook.coercion import demands, path_in_item
from triggers.kinds.webhook.shapes import kinds_in
from triggers.pipeline import Plan

_MOST_VALUES, _DEEPEST, _LONGEST = 200, 12, 200
_CLASSES = {"CATEGORY_DIGIT": "1", "CATEGORY_SPACE": " ", "CATEGORY_NOT_WORD": "-"}


class _Sampler:
    def __init__(self, types: Types) -> None:
        self._types, self._values = types, 0

    def value(self, parts: list[Part], within: tuple[int, ...] = ()) -> Any:
        """Make up a value for a schema. `within` are the schemas above it, since a type may hold itself."""
        parts = self._types.expanded(parts, alternatives=1)
        rules = {key: rule for part in reversed(parts) for key, rule in part.schema.items()}
        self._values += 1
        for key in ("const", "examples", "default", "enum"):
            if rules.get(key, []) != []:
                return rules[key][0] if key in ("examples", "enum") else rules[key]
        kind = min(kinds_in(rules) - {"null"}, default="null" if "type" in rules else "string")
        if kind in ("object", "array"):
            is_again = any(id(part.schema) in within for part in parts)
            within = (*within, *(id(part.schema) for part in parts))
            if len(within) > 4 * _DEEPEST or self._values > 10 * _MOST_VALUES:
                return None
            return (self._object if kind == "object" else self._list)(parts, rules, within, is_again)
        if kind in ("integer", "number"):
            return _number(rules)
        return _text(rules) if kind == "string" else True if kind == "boolean" else None

    def _object(self, parts: list[Part], rules: dict[str, Any], within: tuple[int, ...], least: bool) -> Any:
        required = [name for part in parts for name in part.schema.get("required", ())]
        names = dict.fromkeys(
            [*(name for part in parts for name in part.schema.get("properties", ())), *required]
        )
        return {
            name: self.value(
                [Part(each.get("properties", {}).get(name), root) for each, root in parts], within
            )
            for name in names
            if name in required or not (least or self._values > _MOST_VALUES)
        }

    def _list(self, parts: list[Part], rules: dict[str, Any], within: tuple[int, ...], least: bool) -> Any:
        count = min(int(rules.get("minItems") or not least), int(rules.get("maxItems", 10)))
        elements = [Part(schema.get("items"), root) for schema, root in parts]
        return [self.value(elements, within) for _ in range(count)]


def _number(rules: dict[str, Any]) -> int | Decimal:
    low, high = (
        rules.get("minimum", rules.get("exclusiveMinimum")),
        rules.get("maximum", rules.get("exclusiveMaximum")),
    )
    number = step = Decimal(rules.get("multipleOf", 1))
    if low is not None and number <= low:
        number = step * (math.ceil(low / step) if "minimum" in rules else math.floor(low / step) + 1)
    if high is not None and number >= high:
        number = step * (math.floor(high / step) if "maximum" in rules else math.ceil(high / step) - 1)
    if low is not None and high is not None and (number < low or (number == low and "minimum" not in rules)):
        number = Decimal(low + high) / 2
    return int(number) if number == int(number) else number


def _text(rules: dict[str, Any]) -> str:
    shortest = min(int(rules.get("minLength", 0)), _LONGEST)
    if "pattern" in rules:
        with suppress(re.error, OverflowError, RecursionError):
            tree = re._parser.parse(rules["pattern"])
            tries = (_matching(tree, repeats) for repeats in range(1, shortest + 2))
            return next((text for text in tries if len(text) >= shortest), _matching(tree, 1))
    text = FORMAT_EXAMPLES.get(rules.get("format", ""), "text")
    return text.ljust(shortest, "x")[: int(rules.get("maxLength", _LONGEST))]


def _matching(tree: Any, repeats: int) -> str:
    """Return text that a parsed regular expression matches."""
    text = ""
    for operation, argument in tree:
        match operation.name:
            case "LITERAL":
                text += chr(argument)
            case "RANGE":
                text += chr(min(argument[1], ord("1")) if argument[0] == ord("0") else argument[0])
            case "CATEGORY":
                text += _CLASSES.get(argument.name, "a")
            case "ANY" | "NOT_LITERAL":
                text += "b" if argument == ord("a") else "a"
            case "IN" if argument[0][0].name == "NEGATE":
                starts = _matching(argument[1:], 1)
                text += next((each for each in "a1A" + string.punctuation if each not in starts), "")
            case "IN":
                text += _matching(argument[:1], 1)
            case "BRANCH":
                text += _matching(argument[1][0], repeats)
            case "SUBPATTERN":
                text += _matching(argument[-1], repeats)
            case "MAX_REPEAT" | "MIN_REPEAT":
                fewest, most, repeated = argument
                text += (_matching(repeated, repeats) * min(max(fewest, repeats), most, _LONGEST))[:_LONGEST]
    return text


def _nested(path: Path, value: Any) -> Any:
    return reduce(
        lambda inner, step: [inner] if isinstance(step, int) else {step: inner}, reversed(path), value
    )


def _merged(first: Any, second: Any) -> Any:
    """Add to `first` what only `second` has. Names match as they do in references."""
    if isinstance(first, list) and isinstance(second, list) and first and second:
        return [_merged(first[0], second[0]), *first[1:]]
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return second if first is None else first
    merged, names = dict(first), {name.casefold(): name for name in first}
    for name, value in second.items():
        name = name if name in first else names.get(name.casefold(), name)
        merged[name] = _merged(merged.get(name), value)
    return merged


def data_for(plan: Plan) -> Any:
    types, own = plan.catalog.types, plan.settings

    def sample(schema: dict[str, Any]) -> Any:
        parts = [Part(schema, schema)]
        return (
            _Sampler(types).value(parts)
            if any(kinds_in(each.schema) for each in types.expanded(parts))
            else None
        )

    # The last route is the one that needs no filter to hold.
    wanted = [(path, sample(schema)) for route in plan.routes[-1:] for path, schema in demands(plan, route)]
    for template in filter(None, (own.event_id, plan.spec.subject)):
        paths = (path_in_item(plan, each.source) for each in expressions.parse_template(template).references)
        wanted += [(path, "1") for path in paths if path is not None]
    item = reduce(_merged, (_nested(path, value) for path, value in wanted), None)
    whole = sample(own.json_body_schema or {})
    if item is None and whole is None:
        item = {"hello": "world"}
    if (batch := path_in_item(plan, plan.spec.items)) is not None:
        item = _nested(batch, [item])
    return _merged(item, whole)


def body_for(plan: Plan, data_type: str) -> str:
    if data_type == "none":
        return ""
    data = data_for(plan)
    if data_type == "text":
        return data if isinstance(data, str) else "Hello, world"
    if data_type == "form":
        return urlencode(forms.fields_of(data if isinstance(data, dict) else {"value": data}), safe="[]")
    if data_type == "xml":
        root, namespace = xsd.root_of(plan.settings.xsd) if plan.settings.xsd else (None, None)
        data = {"Item": data} if isinstance(data, list) else data
        if namespace and isinstance(data, dict):
            data = {"@xmlns": namespace} | data
        with suppress(ValueError):  # a name that XML cannot have
            return str(
                xmltodict.unparse({root or min(plan.item_names, default="Data"): data}, full_document=False)
            )
    return jsontext.dumps(data)
