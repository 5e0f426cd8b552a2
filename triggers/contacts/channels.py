"""A channel as users write it, and as the rest of Fluxo looks it up."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, TypeAdapter

from fluxo.core.catalog import catalog
from fluxo.core.credentials.types import Credential
from fluxo.core.definitions import cache
from fluxo.core.definitions.sections import Section, sections
from fluxo.schema import specs
from fluxo.schema.problems import Problem, Refused, unknown
from triggers.contacts import attributes
from triggers.contacts.models import Channel

ChannelName = Annotated[specs.Slug, specs.Hint(choices="channels")]
AudienceName = Annotated[specs.Name, specs.Hint(choices="audiences")]
CampaignName = Annotated[specs.Name, specs.Hint(choices="campaigns")]


def web_url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or not value.isprintable():
        raise ValueError("Write a whole URL, such as https://shop.example.com/spring.")
    return value


def _attribute_name(value: str) -> str:
    if fault := attributes.name_fault(value):
        raise ValueError(fault)
    return value


class CampaignSpec(specs.Spec):
    url: Annotated[str, Field(max_length=2000), AfterValidator(web_url)] = Field(
        title="URL", description="Where a click on the campaign's link leads."
    )


class ChannelSpec(specs.Spec):
    name: specs.Label | None = None
    environment: Annotated[specs.Name, specs.Hint(choices="environments")] = Field(
        description="Its rules, and the steps that change its contacts, are in this one."
    )
    credential: Annotated[specs.CredentialName, specs.Hint(types=["line"])] | None = Field(
        None, description="For a LINE account: checks its calls, and sends line_push."
    )
    audiences: Annotated[
        list[specs.Name], specs.OneOrMore, AfterValidator(lambda names: list(dict.fromkeys(names)))
    ] = Field([], description="Named sets of contacts.")
    campaigns: dict[specs.Name, CampaignSpec] = Field(
        {}, description='{= campaign_link("name")} gives each contact a link that records the click.'
    )
    types: dict[Annotated[str, AfterValidator(_attribute_name)], attributes.Type] = Field(
        {},
        alias="attributes",
        title="Attribute types",
        description="Optional. Values of these attributes are checked, and imported as this type.",
    )


@dataclass(frozen=True)
class KnownChannel:
    pk: int
    organization_id: int
    slug: str
    spec: ChannelSpec

    def line_credential(self) -> Credential | None:
        """Return the channel's LINE credential. Raises `CredentialError`."""
        name = self.spec.credential
        return catalog(self.organization_id).credential(name, self.spec.environment) if name else None

    def audience_fault(self, name: str) -> str | None:
        return None if name in self.spec.audiences else unknown("audience", name, self.spec.audiences)

    def campaign_fault(self, name: str) -> str | None:
        return None if name in self.spec.campaigns else unknown("campaign", name, self.spec.campaigns)

    def environment_fault(self, environment: str) -> str | None:
        own = self.spec.environment
        return None if own == environment else f'The channel "{self.slug}" is in {own}, not {environment}.'


def _known(row: Channel) -> KnownChannel:
    return KnownChannel(row.pk, row.organization_id, row.slug, ChannelSpec.read(row.definition))


def channels_of(organization_id: int) -> dict[str, KnownChannel]:
    def load() -> dict[str, KnownChannel]:
        rows = Channel.objects.filter(organization=organization_id, removed_at=None).order_by("slug")
        return {row.slug: _known(row) for row in rows}

    return cache.cached((Channel, "of", organization_id), load)


def channel_named(organization_id: int, slug: str) -> KnownChannel:
    if slug not in channels_of(organization_id):
        cache.refresh()  # it may be only just saved
    known = channels_of(organization_id)
    if slug not in known:
        raise Refused(unknown("channel", slug, known))
    return known[slug]


def channel_by_key(pk: int) -> KnownChannel | None:
    """Return the channel, or None if it was removed."""

    def load() -> KnownChannel | None:
        row = Channel.objects.filter(pk=pk, removed_at=None).first()
        return _known(row) if row else None

    return cache.cached((Channel, pk), load)


@sections.register
class Channels(Section[Channel]):
    name, singular, order, model, spec = "channels", "channel", 50, Channel, ChannelSpec
    slug_type = TypeAdapter(specs.Slug)

    def check(self, row: Channel) -> Iterable[Problem]:
        spec, known = ChannelSpec.read(row.definition), catalog(row.organization_id)
        if spec.environment not in known.environments:
            yield Problem(("environment",), unknown("environment", spec.environment, known.environments))
        elif spec.credential:
            problems = known.credential_problems(spec.credential, ("line",), spec.environment)
            yield from (problem.under("credential") for problem in problems)
