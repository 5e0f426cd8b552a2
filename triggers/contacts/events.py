"""Events about a contact. Each is stored in the caller's transaction, and raises `Refused` for bad input."""

from typing import Any

from fluxo.schema.problems import Problem, Refused
from triggers.contacts import attributes, changes
from triggers.contacts.changes import Edit, Occurrence, Origin
from triggers.contacts.channels import KnownChannel, channel_named
from triggers.contacts.models import Source


def record(channel: KnownChannel, contact_id: str, event: Occurrence, origin: str) -> None:
    """Record an event, creating the contact if need be. Rules treat a repeated id as a duplicate."""
    if event.id is not None and (fault := attributes.id_fault(event.id)):
        raise Refused(Problem(("id",), fault))
    changes.write_one(channel, Edit(contact_id, events=[event]), Origin(origin))


def form_submitted(
    organization_id: int,
    channel: str,
    contact_id: str,
    form: str,
    answers: dict[str, Any],
    event_id: str | None,
) -> None:
    event = Occurrence(Source.FORM, {"form": form, "answers": answers}, event_id)
    record(channel_named(organization_id, channel), contact_id, event, f"the form {form}")


def click(channel: KnownChannel, campaign: str, event_id: str | None = None) -> Occurrence:
    if fault := channel.campaign_fault(campaign):
        raise Refused(Problem(("campaign",), fault))
    item = {"campaign": campaign, "url": channel.spec.campaigns[campaign].url}
    return Occurrence(Source.CLICK, item, event_id)
