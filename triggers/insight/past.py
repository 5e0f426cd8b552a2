"""A trigger's definition as it was, read from the record of changes."""

import copy
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import QuerySet

from fluxo.core.models import Change
from triggers.models import Trigger
from triggers.pipeline import Plan
from triggers.spec.schedules import Schedule


@dataclass(frozen=True)
class Past:
    """The changes up to some moment, newest first."""

    changes: list[Change]
    zone: ZoneInfo

    @classmethod
    def at(cls, plan: Plan, moment: datetime) -> "Past":
        earlier = Change.objects.filter(organization=plan.organization, at__lte=moment).order_by("-id")
        changes = list(earlier.filter(section="triggers", slug=plan.trigger.slug))
        owners = [*changes[:1], *earlier.filter(section="organization")[:1]]
        zones = (change.definition.get("timezone") for change in owners if change.definition)
        return cls(changes, ZoneInfo(next(filter(None, zones), "UTC")))

    @property
    def definition(self) -> dict[str, Any] | None:
        return self.changes[0].definition if self.changes else None

    @property
    def schedule(self) -> Schedule | None:
        written = (self.definition or {}).get("schedule")
        return Schedule.read(written) if written else None

    def plan(self, today: Plan) -> Plan:
        """Return the plan as it was, without its routes' workflows. The trigger must have existed then."""
        if self.changes[0].pk == today.trigger.revision_id:
            return today
        trigger = copy.copy(today.trigger)
        trigger.definition = self.definition
        return Plan(trigger, [])

    def last_change_of(self, key: str) -> Change:
        """The change that gave `key` the value that it had."""
        value, found = (self.definition or {}).get(key), self.changes[0]
        for change in self.changes:
            if change.definition is None or change.definition.get(key) != value:
                break
            found = change
        return found

    @property
    def schedule_set_at(self) -> datetime:
        return self.last_change_of("schedule").at.replace(microsecond=0)


def changes_of(trigger: Trigger) -> QuerySet[Change]:
    return Change.objects.filter(organization=trigger.organization_id, section="triggers", slug=trigger.slug)


def created_at(trigger: Trigger) -> datetime:
    return changes_of(trigger).earliest("id").at
