"""The five kinds of rule that react to something that happens to a contact."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Annotated, Any, Literal
from weakref import WeakKeyDictionary

from django.db.models import Max, QuerySet
from pydantic import Field

from fluxo.expressions import show
from fluxo.schema import specs
from fluxo.schema.types import record
from triggers.contacts.attributes import RESERVED, fold
from triggers.contacts.channels import AudienceName, CampaignName
from triggers.contacts.models import Pending, Source
from triggers.contacts.rules import absence
from triggers.contacts.rules.base import InChannel, Rule
from triggers.models import Trigger, TriggerState
from triggers.pipeline import Incoming, Plan
from triggers.spec.kinds import Absence, Question

_NAMES_SHOWN = 8


class Reactive(Rule):
    targets: tuple[str, ...] = ()  # settings that, if set, must equal the item's field of the same name

    def saved(self, plan: Plan, state: TriggerState, before: dict[str, Any] | None) -> None:
        """Note when the rule was switched on, so that earlier events in the queue do not fire it."""
        if not before or not before.get("enabled", True) or before["with"]["channel"] != plan.channel:
            state.data["after"] = Pending.objects.aggregate(last=Max("pk"))["last"] or 0

    def mismatch(self, plan: Plan, event: Incoming) -> str | None:
        item = event.item if isinstance(event.item, dict) else {}
        for name in self.targets:
            if (wanted := getattr(plan.settings, name)) is not None and item.get(name) != wanted:
                return f"the {name} was {show(item.get(name))}, and the rule is for {show(wanted)}"
        return None

    def likeness(self, item: dict[str, Any]) -> Hashable:
        """Return all of an item that `mismatch` depends on, so that it is asked once for items that are alike."""
        return tuple(repr(item.get(name)) for name in self.targets)

    def explain_absence(self, plan: Plan, question: Question) -> Absence | None:
        return absence.of_contact_event(plan, question)

    def concerned(
        self, organization_id: int, triggers: QuerySet[Trigger], question: Question
    ) -> Iterable[int]:
        return absence.concerned(organization_id, triggers, question)


def _changes(item: Any) -> dict[str, Any]:
    changes = item.get("changes") if isinstance(item, dict) else None
    return changes if isinstance(changes, dict) else {}


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = f" and {len(ordered) - _NAMES_SHOWN} more" if len(ordered) > _NAMES_SHOWN else ""
    return ", ".join(ordered[:_NAMES_SHOWN]) + more


def _attributes_read(plan: Plan) -> Iterator[str | None]:
    """Return the attributes that the condition and the filters read. None stands for all of them."""
    for place, reference in plan.references():
        if place[-1] not in ("condition", "filter") or "parameters" in place:
            continue
        path = [fold(str(step)) for step in reference.path[1:]]
        if reference.starts_at("Contact") and not (path and path[0] in RESERVED):
            yield path[0] if path else None
        elif any(map(reference.starts_at, ("Item", *plan.item_names))):
            yield path[1] if len(path) > 1 else None


class AttributeChange(Reactive):
    name, label = Source.ATTRIBUTES.value, "Attribute change"
    description = "Starts a workflow when a contact's attributes change."
    item_schema = record("changes")
    _watched: "WeakKeyDictionary[Plan, frozenset[str]]" = WeakKeyDictionary()

    class Settings(InChannel):
        keys: Annotated[list[specs.Label], specs.OneOrMore] = Field(
            [], description="The attributes to watch. By default those that its condition and filters read."
        )

    def watched(self, plan: Plan) -> frozenset[str]:
        """Return the attributes that the rule watches. It is empty if the rule watches all."""
        if (keys := self._watched.get(plan)) is None:
            named = set(map(fold, plan.settings.keys) if plan.settings.keys else _attributes_read(plan))
            keys = self._watched[plan] = frozenset() if None in named else frozenset(filter(None, named))
        return keys

    def mismatch(self, plan: Plan, event: Incoming) -> str | None:
        changed, watched = _changes(event.item), self.watched(plan)
        if not changed:
            return "the item has no `changes`"
        if watched and watched.isdisjoint(map(fold, changed)):
            return f"only {_listed(changed)} changed, and the rule watches {_listed(watched)}"
        return None

    def likeness(self, item: dict[str, Any]) -> Hashable:
        return tuple(item["changes"])

    def sample(self, plan: Plan, item: Any, contact_id: str | None) -> list[Incoming]:
        (event,) = super().sample(plan, item, contact_id)
        if event.contact:
            event.contact |= {
                name: change.get("new")
                for name, change in _changes(item).items()
                if isinstance(change, dict) and name not in RESERVED
            }
        return [event]


class AudienceMembership(Reactive):
    name, label, targets = Source.MEMBERSHIP.value, "Audience membership", ("audience", "change")
    description = "Starts a workflow when a contact is added to an audience, or removed from it."
    item_schema = record("audience change")

    class Settings(InChannel):
        audience: AudienceName = Field(description="One of the channel's audiences.")
        change: Literal["added", "removed"] = Field("added", description="Joining it, or leaving it.")


class TrackedEvent(Reactive):
    name, label, targets = Source.TRACKED.value, "Follow or tracked event", ("event",)
    description = "Starts a workflow when a contact follows, unfollows, or does something that you track."
    item_schema = record("event properties")

    class Settings(InChannel):
        event: specs.Label = Field(min_length=1, description="follow, unfollow, or a tracked event's name.")


class FormSubmitted(Reactive):
    name, label, targets = Source.FORM.value, "Form submitted by a contact", ("form",)
    description = "Starts a workflow when a contact submits a form."
    item_schema = record("form answers")

    class Settings(InChannel):
        form: specs.Label | None = Field(None, description="The form's name. By default any form.")


class CampaignClick(Reactive):
    name, label, targets = Source.CLICK.value, "Campaign click", ("campaign",)
    description = "Starts a workflow when a contact opens a campaign's link."
    item_schema = record("campaign url")

    class Settings(InChannel):
        campaign: CampaignName | None = Field(None, description="By default any of the channel's campaigns.")
