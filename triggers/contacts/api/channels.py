"""Channels, audiences and campaigns are definitions, so they are saved as the file's would be."""

from collections.abc import Callable
from typing import Any

from rest_framework import exceptions
from rest_framework.request import Request
from rest_framework.response import Response

from fluxo.api.base import OrganizationView, documented, page_of
from fluxo.core.definitions.apply import REMOVE, apply, editing
from fluxo.core.models import Role
from fluxo.schema.problems import Refused
from triggers.contacts.api.serializers import CampaignSerializer, ChannelBodySerializer, ChannelSerializer
from triggers.contacts.channels import KnownChannel, channel_named, channels_of


class ChannelView(OrganizationView):
    def channel(self, slug: str) -> KnownChannel:
        try:
            return channel_named(self.organization.pk, slug)
        except Refused as refusal:
            raise exceptions.NotFound(str(refusal)) from None

    def need(self, fault: str | None) -> None:
        if fault:
            raise exceptions.NotFound(fault)


def _shown(channel: KnownChannel) -> Any:
    return ChannelSerializer({"slug": channel.slug, **channel.spec.data()}).data


class ChannelList(ChannelView):
    @documented("list_channels", page_of(ChannelSerializer))
    def get(self, request: Request, org: str) -> Response:
        return Response(
            {"results": list(map(_shown, channels_of(self.organization.pk).values())), "next": None}
        )


class DefinitionView(ChannelView):
    write_role = Role.MANAGE

    def save(self, slug: str, definition: Any) -> None:
        apply(self.organization, {"channels": {slug: definition}}, actor=self.actor)

    def edit(self, slug: str, changes: Callable[[KnownChannel], dict[str, Any]]) -> Response:
        with editing():
            channel = self.channel(slug)
            self.save(slug, channel.spec.data() | changes(channel))
        return Response(_shown(self.channel(slug)))


class ChannelDetail(DefinitionView):
    @documented("get_channel", ChannelSerializer)
    def get(self, request: Request, org: str, channel: str) -> Response:
        return Response(_shown(self.channel(channel)))

    @documented("put_channel", ChannelSerializer, body=ChannelBodySerializer)
    def put(self, request: Request, org: str, channel: str) -> Response:
        body = request.data
        self.save(
            channel, {key: body[key] for key in body if key != "slug"} if isinstance(body, dict) else body
        )
        return Response(_shown(self.channel(channel)))

    @documented("remove_channel", None, status=204)
    def delete(self, request: Request, org: str, channel: str) -> Response:
        """Remove the channel. Its contacts are kept, and return if it is added again."""
        self.save(self.channel(channel).slug, REMOVE)
        return Response(status=204)


class Audience(DefinitionView):
    @documented("put_audience", ChannelSerializer)
    def put(self, request: Request, org: str, channel: str, audience: str) -> Response:
        return self.edit(channel, lambda known: {"audiences": [*known.spec.audiences, audience]})

    @documented("remove_audience", ChannelSerializer)
    def delete(self, request: Request, org: str, channel: str, audience: str) -> Response:
        self.need(self.channel(channel).audience_fault(audience))
        return self.edit(
            channel, lambda known: {"audiences": [name for name in known.spec.audiences if name != audience]}
        )


class Campaign(DefinitionView):
    def replace(self, slug: str, name: str, new: dict[str, Any]) -> Response:
        def changes(known: KnownChannel) -> dict[str, Any]:
            return {
                "campaigns": {key: each.data() for key, each in known.spec.campaigns.items() if key != name}
                | new
            }

        return self.edit(slug, changes)

    @documented("put_campaign", ChannelSerializer, body=CampaignSerializer)
    def put(self, request: Request, org: str, channel: str, campaign: str) -> Response:
        return self.replace(channel, campaign, {campaign: self.read(CampaignSerializer, request.data)})

    @documented("remove_campaign", ChannelSerializer)
    def delete(self, request: Request, org: str, channel: str, campaign: str) -> Response:
        self.need(self.channel(channel).campaign_fault(campaign))
        return self.replace(channel, campaign, {})
