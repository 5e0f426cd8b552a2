"""Campaign links. The token names a channel, a contact and a campaign, never the URL that it leads to."""

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from fluxo import db
from fluxo.expressions import EvaluationError
from fluxo.middleware import for_machines
from fluxo.schema.problems import Refused
from runs import scopes
from triggers.contacts import events, reading
from triggers.contacts.channels import channel_by_key, channel_named


def _signer() -> signing.Signer:
    return signing.Signer(salt="fluxo.campaign-link", sep=".")


def link(organization_id: int, channel_slug: str, contact_id: str, campaign: str) -> str:
    try:
        channel = channel_named(organization_id, channel_slug)
    except Refused as refusal:
        raise EvaluationError(str(refusal).rstrip(".")) from None
    if fault := channel.campaign_fault(campaign):
        raise EvaluationError(fault.rstrip("."))
    # The row's number, since the id may be a phone number or an address, and links get forwarded.
    own = reading.contacts_of(channel).filter(external_id=contact_id)
    token = _signer().sign_object([channel.pk, own.values_list("pk", flat=True).first(), campaign])
    return f"{settings.FLUXO_PUBLIC_URL}/c/{token}"


scopes.campaign_links.append(link)


def _plain(status: int, text: str) -> HttpResponse:
    return HttpResponse(f"{text}\n", "text/plain; charset=utf-8", status)


@for_machines
@require_safe
@never_cache
def follow(request: HttpRequest, token: str) -> HttpResponse:
    try:
        channel_key, contact_key, campaign = _signer().unsign_object(token)
        channel = channel_by_key(channel_key)
        if channel is None or campaign not in channel.spec.campaigns:
            return _plain(404, "This campaign has ended.")
        # HEAD is a link checker, not a person. The link of a deleted contact still leads somewhere.
        if request.method == "GET" and (
            contact := reading.contacts_of(channel).filter(pk=contact_key).first()
        ):
            events.record(channel, contact.external_id, events.click(channel, campaign), "its link")
    except signing.BadSignature:
        return _plain(404, "This link is not complete.")
    except db.UNAVAILABLE:
        return _plain(503, "Please try this link again in a moment.")
    return HttpResponseRedirect(channel.spec.campaigns[campaign].url)
