"""The base of a kind whose events another package hands in, such as the consumer of a message queue."""

from dataclasses import dataclass
from typing import Any

from fluxo import jsontext
from fluxo.core.catalog import find_organization
from fluxo.schema.problems import Conflict, Refused
from triggers.models import Cause
from triggers.pipeline import Firing, Incoming, Plan, fire, plan_named, split
from triggers.spec.kinds import Kind


@dataclass(frozen=True)
class Delivery:
    """What became of one event."""

    verdict: str
    reason: str
    run: str | None  # its key


class DeliveredKind(Kind[Plan]):
    """Set `name`, `label` and `description`, and optionally `Settings`, `item_schema` and `why_unwanted`."""

    takes_items = True

    def why_unwanted(self, plan: Plan, item: Any) -> str | None:
        """Return why the kind's own filters drop this item. Pure."""
        return None

    def mismatch(self, plan: Plan, event: Incoming) -> str | None:
        return self.why_unwanted(plan, event.item if event.parent is None else event.parent)

    def sample(self, plan: Plan, item: Any, contact_id: str | None) -> list[Incoming]:
        return split(plan, Incoming(item))

    @classmethod
    def deliver(cls, organization: str, trigger: str, item: Any, *, id: str | None = None) -> list[Delivery]:
        """Store an item's events, in the caller's transaction if there is one, and return a result for each.

        Raises `Refused` if the trigger does not exist or is disabled; that does not use up the id.
        """
        owner = find_organization(organization)
        plan = owner and plan_named(owner.pk, trigger)
        if not plan or plan.kind.name != cls.name:
            raise Refused(f'"{organization}" has no trigger "{trigger}" of kind {cls.name}.')
        if not plan.trigger.enabled:
            raise Conflict(f'The trigger "{trigger}" is disabled.')
        events = split(plan, Incoming(jsontext.normalise(item), None if id is None else str(id)))
        fire([firing := Firing(plan, plan.new_trigger_run(Cause.CALL), events)])
        return [
            Delivery(str(each.verdict), each.reason, str(each.run) if each.run else None)
            for each in firing.decisions
        ]
