"""What the six kinds of rule share."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.conf import settings
from pydantic import Field

from fluxo.schema import specs
from fluxo.schema.problems import Problem, unknown
from triggers.contacts import reading
from triggers.contacts.channels import ChannelName, KnownChannel, channels_of
from triggers.pipeline import Incoming, Plan
from triggers.spec.kinds import Kind


class InChannel(specs.Spec):
    channel: ChannelName = Field(description="Whose contacts the rule is about.")


def channel_of(plan: Plan) -> KnownChannel | None:
    return channels_of(plan.organization.pk).get(plan.settings.channel)


class Rule(Kind[Plan]):
    is_rule = True

    def channel(self, settings: Any) -> str:
        return str(settings.channel)

    def check(self, plan: Plan) -> Iterable[Problem]:
        if (channel := channel_of(plan)) is None:
            known = channels_of(plan.organization.pk)
            yield Problem(("with", "channel"), unknown("channel", plan.settings.channel, known))
            return
        if fault := channel.environment_fault(plan.spec.environment):
            yield Problem(("with", "channel"), fault)
        for key, find_fault in (("audience", channel.audience_fault), ("campaign", channel.campaign_fault)):
            if (name := getattr(plan.settings, key, None)) and (fault := find_fault(name)):
                yield Problem(("with", key), fault)

    def remembers_ids_for(self) -> timedelta:
        return timedelta(days=settings.FLUXO_EVENT_ID_DAYS)

    def current_contacts(self, plan: Plan, ids: set[str]) -> dict[str, dict[str, Any]]:
        channel = channel_of(plan)
        return {key: each.values for key, each in reading.find_all(channel, ids).items()} if channel else {}

    def sample(self, plan: Plan, item: Any, contact_id: str | None) -> list[Incoming]:
        if contact_id:
            return [Incoming(item, contact=self.current_contacts(plan, {contact_id}).get(contact_id))]
        return [Incoming(item, contact={"id": "sample", "audiences": []})]
