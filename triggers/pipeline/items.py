"""`items`: one event for each element of a list in the item."""

from dataclasses import replace

from django.utils import timezone

from fluxo import expressions
from triggers.models import Verdict
from triggers.pipeline.cases import Case
from triggers.pipeline.plans import Plan
from triggers.spec.events import Incoming

MAX_ITEMS = 5000


def split(plan: Plan, whole: Incoming) -> list[Incoming]:
    """The events that `whole` stands for. If it cannot be split, that is the whole itself, with a verdict."""
    template = plan.spec.items
    if not template or whole.verdict:
        return [whole]
    case = Case(plan, whole, timezone.now())
    if not hasattr(case, "scope"):
        return [whole]
    try:
        elements = expressions.parse_template(template).value(case.scope)
    except expressions.ExpressionError as error:
        return [replace(whole, verdict=Verdict.ERROR, reason=f"Not started: `items` failed: {error}.")]
    if not isinstance(elements, list):
        reason = f"Not started: {template} is {expressions.show(elements)}, and `items` needs a list."
        return [replace(whole, verdict=Verdict.REJECTED, reason=reason)]
    if len(elements) > MAX_ITEMS:
        reason = f"Not started: {template} has {len(elements):,} items, and the limit is {MAX_ITEMS:,}."
        return [replace(whole, verdict=Verdict.REJECTED, reason=reason)]
    if not elements:
        return [replace(whole, verdict=Verdict.FILTERED, reason=f"Not started: {template} is an empty list.")]
    return [
        replace(
            whole, item=element, parent=whole.item, id=None if whole.id is None else f"{whole.id}#{index}"
        )
        for index, element in enumerate(elements)
    ]
