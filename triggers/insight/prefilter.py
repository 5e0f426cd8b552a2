"""Spares a backtest the events that a new condition or filter cannot affect.

If nothing else differs, and no event's fate depends on another's, then an event for which the old and the new
expressions agree has the same fate under both. Telling that takes only the members of its item that they read.
"""

from datetime import datetime
from typing import Any

from django.utils import timezone

from fluxo import expressions, jsontext
from fluxo.expressions import files
from fluxo.expressions.expression import Expression
from runs.scopes import make_scope
from triggers.pipeline import Plan

Pair = tuple[Expression, Expression]


def _conditions(plan: Plan) -> list[str]:
    return [
        source or "true" for source in (plan.spec.condition, *(route.filter for route in plan.spec.routes))
    ]


def _the_rest(plan: Plan) -> dict[str, Any]:
    definition = plan.trigger.definition
    routes = [route | {"filter": None} for route in definition.get("routes", ())]
    return definition | {"condition": None, "routes": routes}


class Prefilter:
    def __init__(self, plan: Plan, pairs: list[Pair], members: frozenset[str] | None) -> None:
        self._pairs, self._members = pairs, members
        self._item_names = [*(plan.item_names - set(expressions.RESERVED_NAMES)), "Item"]
        self._scope = make_scope(
            plan.catalog, plan.spec.environment, {"zone": plan.zone.key}, timezone.now(), {}
        )
        self._scope.values = self._values = dict(self._scope.values)

    @classmethod
    def between(cls, before: Plan, after: Plan) -> "Prefilter | None":
        """Return None unless it is safe. The caller knows that their workflows, types and variables are the same."""
        if before.spec.has_limits or before.spec.holds or _the_rest(before) != _the_rest(after):
            return None
        sources = zip(_conditions(before), _conditions(after), strict=True)
        pairs = [(expressions.parse(old), expressions.parse(new)) for old, new in sources if old != new]
        read = [
            each for pair in pairs for side in pair for each in side.references if not each.starts_at("Env")
        ]
        if not all(any(map(each.starts_at, ("Item", *before.item_names))) for each in read):
            return None
        names = [each.path[1] if len(each.path) > 1 else None for each in read]
        members = frozenset(name.casefold() for name in names if isinstance(name, str))
        reads_all = files.CONTENT in members or not all(isinstance(name, str) for name in names)
        return cls(before, pairs, None if reads_all else members)

    def may_differ(self, item_json: str | None, now: datetime) -> bool:
        item, scope = item_json and jsontext.loads_only(item_json, self._members), self._scope
        for name in self._item_names:
            self._values[name] = item
        scope.now = now
        for old, new in self._pairs:
            one, other = old.test(scope), new.test(scope)
            if one.holds != other.holds or one.error != other.error:
                return True
        return False
