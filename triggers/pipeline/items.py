"""`items`: one event for each element of a list in the item."""

from dataclasses import replace

from django.utils import timezone

from fluxo import expressions
from triggers.models import Verdict
from triggers.pipeline.cases import Case
from triggers.pipeline.plans import Plan
from triggers.spec.events import Incoming, part_id

MAX_ITEMS = 5000


def split(plan: Plan, payload: Incoming) -> list[Incoming]:
    """Split a parent payload into events. If it cannot be split, return the payload itself, with a verdict."""
    template = plan.spec.items
    if not template or payload.verdict:
        return [payload]
    case = Case(plan, payload, timezone.now())
    if not hasattr(case, "scope"):
        return [payload]
    try:
        elements = expressions.parse_template(template).value(case.scope)
    except expressions.ExpressionError as error:
        return [replace(payload, verdict=Verdict.ERROR, reason=f"Not started: `items` failed: {error}.")]
    if not isinstance(elements, list):
        reason = f"Not started: {template} is {expressions.show(elements)}, and `items` needs a list."
        return [replace(payload, verdict=Verdict.REJECTED, reason=reason)]
    if len(elements) > MAX_ITEMS:
        reason = f"Not started: {template} has {len(elements):,} items, and the limit is {MAX_ITEMS:,}."
        return [replace(payload, verdict=Verdict.REJECTED, reason=reason)]
    if not elements:
        return [
            replace(payload, verdict=Verdict.FILTERED, reason=f"Not started: {template} is an empty list.")
        ]
    return [
        replace(
            payload,
            item=element,
            parent=payload.item,
            id=None if payload.id is None else part_id(payload.id, index),
        )
        for index, element in enumerate(elements)
    ]
