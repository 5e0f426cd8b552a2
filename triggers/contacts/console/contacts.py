from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from fluxo.console.guards import stale
from fluxo.console.pages import page
from fluxo.console.scoped import has_role, require
from fluxo.core.models import Organization, Role
from fluxo.expressions import show
from fluxo.notation import notation_of
from fluxo.schema.problems import Refused
from triggers.contacts import changes, reading
from triggers.contacts.channels import KnownChannel, channels_of
from triggers.contacts.console.forms import ContactForm
from triggers.contacts.console.listing import chosen_channel, short
from triggers.contacts.models import Contact, ContactEvent, Membership, Source
from triggers.contacts.reading import Profile
from triggers.insight.explain import ask
from triggers.models import Event, Trigger, Verdict
from triggers.pipeline import plan_of
from triggers.spec import events
from triggers.spec.kinds import kinds

_HISTORY = 100
_TONES = {Verdict.STARTED: "good", Verdict.HELD: "info", Verdict.ERROR: "bad", Verdict.REJECTED: "bad"}


def _saved(request: HttpRequest, form: ContactForm, channel: KnownChannel) -> Profile | None:
    if not form.is_valid():
        return None
    try:
        result = changes.write_one(channel, form.edit(), changes.Origin(request.user.get_username()))
    except Refused as refusal:
        form.add_error(None, [str(problem) for problem in refusal.problems])
        return None
    messages.success(request, f"The contact {result.profile.id} was {result.outcome}.")
    return result.profile


def add(request: HttpRequest) -> HttpResponseBase:
    channel = chosen_channel(request, require(request, Role.OPERATE))
    form = ContactForm(request.POST or None, notation_of(request), channel)
    if profile := _saved(request, form, channel):
        return redirect("contacts:contact", profile.pk)
    return page(request, "contacts/add.html", f"New contact in {channel.slug}", form=form)


def detail(request: HttpRequest, pk: int) -> HttpResponseBase:
    organization = require(request, Role.OPERATE if request.method == "POST" else Role.VIEW)
    own = Contact.objects.filter(channel__organization=organization, channel__removed_at=None)
    contact = get_object_or_404(own.select_related("channel"), pk=pk)
    channel = channels_of(organization.pk)[contact.channel.slug]
    with stale.holding(request, contact):
        (profile,) = reading.profiles(own.filter(pk=pk))
        if "delete" in request.POST:
            changes.delete(channel, profile)
            messages.success(request, f"The contact {profile.id} was deleted.")
            return redirect(f"{reverse('contacts:contacts')}?channel={channel.slug}")
        form = ContactForm(request.POST or None, notation_of(request), channel, profile)
        if _saved(request, form, channel):
            return redirect("contacts:contact", pk)
    return _contact_page(request, organization, channel, profile, form)


def _contact_page(
    request: HttpRequest,
    organization: Organization,
    channel: KnownChannel,
    profile: Profile,
    form: ContactForm,
) -> HttpResponseBase:
    rules = Trigger.objects.filter(
        organization=organization, removed_at=None, kind__in=[kind.name for kind in kinds if kind.is_rule]
    )
    by_slug = {
        rule.slug: rule
        for rule in rules.order_by("slug")
        if rule.definition["with"]["channel"] == channel.slug
    }
    asked = by_slug.get(request.GET.get("rule", ""))
    return page(
        request,
        "contacts/detail.html",
        f"Contact {profile.id}",
        profile=profile,
        channel=channel,
        values=[(name, short(value)) for name, value in profile.attributes.items()],
        form=form if has_role(request, Role.OPERATE) else None,
        history=sorted(_history(channel, profile), key=lambda entry: entry["at"], reverse=True)[:_HISTORY],
        rules=by_slug.values(),
        asked=asked,
        answer=asked and ask(plan_of(asked.pk), subject=profile.id),
        zone=organization.timezone,
    )


def _history(channel: KnownChannel, profile: Profile) -> Iterator[dict[str, Any]]:
    decided = Event.objects.filter(
        contact_key=events.contact_key(channel.organization_id, channel.slug, profile.id)
    )
    for event in decided.select_related("trigger").order_by("-key")[:_HISTORY]:
        yield {"at": event.created_at, "event": event, "tone": _TONES.get(Verdict(event.verdict), "plain")}
    for contact_event in ContactEvent.objects.filter(contact=profile.pk).order_by("-pk")[:_HISTORY]:
        yield {"at": contact_event.created_at, "words": _words(contact_event), "origin": contact_event.origin}


def _words(contact_event: ContactEvent) -> str:
    match contact_event.kind, contact_event.data:
        case Source.ATTRIBUTES, {"changes": dict(changed)} if all(
            isinstance(c, dict) for c in changed.values()
        ):
            return "; ".join(
                f"{name}: {show(change.get('old'))} → {show(change.get('new'))}"
                for name, change in changed.items()
            )
        case Source.MEMBERSHIP, {"audience": name, "change": change}:
            return f"{'Added to' if change == 'added' else 'Removed from'} the audience {name}"
        case Source.TRACKED, {"event": name} as item:
            return f"Event {show(name)} {short(item.get('properties') or None)}"
        case Source.FORM, {"form": name}:
            return f"Submitted the form {show(name)}"
        case Source.CLICK, {"campaign": name}:
            return f"Opened the link of the campaign {show(name)}"
    return f"Malformed: {contact_event.kind} {show(contact_event.item)}"


def audiences(request: HttpRequest) -> HttpResponseBase:
    organization = require(request, Role.VIEW)
    if not (known := channels_of(organization.pk)):
        return page(request, "contacts/no_channel.html", "Audiences and campaigns")
    memberships = Membership.objects.filter(contact__channel__organization=organization)
    counted = memberships.values_list("contact__channel", "audience").annotate(Count("pk"))
    sizes = {(channel, name): size for channel, name, size in counted}
    cards = [
        {
            "channel": channel,
            "contacts": reading.contacts_of(channel).count(),
            "audiences": [(name, sizes.get((channel.pk, name), 0)) for name in channel.spec.audiences],
            "campaigns": list(channel.spec.campaigns.items()),
            "line": f"{settings.FLUXO_PUBLIC_URL}/organizations/{organization.slug}/channels/{slug}/line",
        }
        for slug, channel in known.items()
    ]
    return page(request, "contacts/audiences.html", "Audiences and campaigns", cards=cards)
