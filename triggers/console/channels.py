from collections.abc import Callable, Iterable

from django.contrib.admin import register

from fluxo.console.editor import DefinitionAdmin
from fluxo.console.schemas import Choices, choice_lists
from fluxo.console.site import site
from fluxo.core.models import Organization
from triggers.contacts.channels import ChannelSpec, channels_of
from triggers.contacts.models import Channel


def _per_channel(names: Callable[[ChannelSpec], Iterable[str]]) -> Callable[[Organization], Choices]:
    return lambda organization: [
        {"value": name, "channel": slug}
        for slug, channel in channels_of(organization.pk).items()
        for name in names(channel.spec)
    ]


choice_lists["audiences"] = _per_channel(lambda spec: spec.audiences)
choice_lists["campaigns"] = _per_channel(lambda spec: spec.campaigns)


@register(Channel, site=site)
class ChannelAdmin(DefinitionAdmin):
    list_display = ["name", "environment", "audiences", "campaigns"]
    slug_label = "Slug"
    empty_hint = "A channel, such as a shop or a LINE account, holds the contacts that rules are about."

    def environment(self, row: Channel) -> str:
        return str(row.definition["environment"])

    def audiences(self, row: Channel) -> str:
        return ", ".join(row.definition.get("audiences", ()))

    def campaigns(self, row: Channel) -> str:
        return ", ".join(row.definition.get("campaigns", ()))
