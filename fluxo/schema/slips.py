"""Warnings for templates and expressions that are valid, but hardly what was meant."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from fluxo.expressions import Expression
from fluxo.expressions.nodes import Call
from fluxo.schema.problems import Problem

_IN_DOUBLE_BRACES = re.compile(r"\{\{\s*(\$|[^\W\d][\w-]*)[^{}]{0,200}\}\}")


def _texts(structure: Any) -> Iterator[str]:
    if isinstance(structure, str):
        yield structure
    elif isinstance(structure, list | dict):
        for each in structure.values() if isinstance(structure, dict) else structure:
            yield from _texts(each)


def double_braces(structure: Any, roots: Iterable[str]) -> Iterator[Problem]:
    """Find references as n8n and Jinja write them. Other names may be meant for a receiver's own templates."""
    known = {"$", "each", *(root.casefold() for root in roots)}
    for found in (each for text in _texts(structure) for each in _IN_DOUBLE_BRACES.finditer(text)):
        if found[1].casefold() in known:
            example = "{Item.id} or {Steps.name.json}" if found[1] == "$" else f"{{{found[0][2:-2].strip()}}}"
            said = f"{found[0]} is plain text. A reference has single braces, as in {example}."
            yield Problem((), said, is_warning=True)


def item_for_each(expression: Expression) -> Iterator[Problem]:
    """Find a function such as `map` whose second argument reads {Item}, and never the element."""
    for call in expression.root.walk():
        if isinstance(call, Call) and call.per_element and not call.per_element.varies:
            read = [each for each in call.per_element.free_references() if each.starts_at("Item")]
            if read:
                said = (
                    f"{read[0].source} is the event's data. In {call.function.name}, the element is {{Each}}."
                )
                yield Problem((), said, is_warning=True)
