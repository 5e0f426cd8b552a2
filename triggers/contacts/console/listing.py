"""The list of contacts, and its export."""

from collections import Counter
from itertools import zip_longest
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse

from fluxo.console.pages import page
from fluxo.console.scoped import has_role, require
from fluxo.core.models import Organization, Role
from fluxo.db.fields import printable
from fluxo.expressions import show
from fluxo.notation import notation_of
from fluxo.schema.problems import Refused
from triggers.contacts import exports, reading, selection
from triggers.contacts.attributes import by_folded_name, fold
from triggers.contacts.channels import KnownChannel, channels_of
from triggers.contacts.reading import Profile
from triggers.contacts.selection import Selection

_PAGE = 50
_COLUMNS = 5


def chosen_channel(request: HttpRequest, organization: Organization) -> KnownChannel:
    known = channels_of(organization.pk)
    if (channel := known.get(request.GET.get("channel") or next(iter(known), ""))) is None:
        raise Http404
    return channel


def short(value: Any) -> str:
    return "" if value is None else show(value)[1:-1] if isinstance(value, str) else show(value)


def _selected(request: HttpRequest, channel: KnownChannel) -> Selection:
    return selection.read(channel, request.GET, notation_of(request).read_number)


def _filter_rows(request: HttpRequest) -> list[tuple[str, ...]]:
    """Return the filters as they were typed, and an empty one for the next."""
    typed = zip_longest(*map(request.GET.getlist, ("attribute", "operator", "value")), fillvalue="")
    rows = [row for row in typed if row[0].strip() or row[2].strip()]
    return [*rows, ("", "is", "")][: selection.MAX_FILTERS]


def _columns(chosen: Selection, shown: list[Profile]) -> list[str]:
    """Return the attributes that were filtered by, then the most common ones."""
    common = Counter(fold(name) for each in shown for name in each.attributes).most_common()
    asked = [fold(each.attribute) for each in chosen.filters]
    return list(dict.fromkeys([*asked, *(name for name, _ in common)]))[: max(_COLUMNS, len(asked))]


def _cells(contact: Profile, names: list[str]) -> list[tuple[str, str]]:
    values = by_folded_name(contact.attributes)
    return [(name, short(values.get(name))) for name in names]


def _found(chosen: Selection, after: str) -> dict[str, Any]:
    rows = chosen.rows()
    found = reading.profiles(
        rows.filter(external_id__gt=printable(after)).order_by("external_id")[: _PAGE + 1]
    )
    shown, is_all = found[:_PAGE], not after and len(found) <= _PAGE
    names, is_narrowed = _columns(chosen, shown), bool(chosen.audience or chosen.is_searched)
    return {
        "count": len(shown) if is_all else rows.count(),
        "total": reading.contacts_of(chosen.channel).count() if is_narrowed else None,
        "names": names,
        "rows": [(each, _cells(each, names)) for each in shown],
        "after": shown[-1].id if len(found) > _PAGE else None,
    }


def _attribute_names(channel: KnownChannel) -> list[str]:
    some = reading.contacts_of(channel).order_by("external_id").values_list("attributes", flat=True)[:_PAGE]
    return sorted({fold(name) for names in (channel.spec.types, *some) for name in names})


def listing(request: HttpRequest) -> HttpResponseBase:
    organization = require(request, Role.VIEW)
    if not (known := channels_of(organization.pk)):
        return page(request, "contacts/no_channel.html", "Contacts")
    channel = chosen_channel(request, organization)
    if "id" in request.GET and (profile := reading.find(channel, request.GET["id"])):
        return redirect("contacts:contact", profile.pk)
    try:
        if "id" in request.GET:
            raise Refused(f"This channel has no contact {show(request.GET['id'])}. It may have been deleted.")
        found = _found(_selected(request, channel), request.GET.get("after", ""))
    except Refused as refusal:
        found = {"refusal": refusal}
    return page(
        request,
        "contacts/list.html",
        "Contacts",
        channels=known,
        channel=channel,
        filters=_filter_rows(request),
        operators=selection.OPERATORS,
        attribute_names=_attribute_names(channel),
        may_edit=has_role(request, Role.OPERATE),
        **found,
    )


def export(request: HttpRequest) -> HttpResponseBase:
    channel, query = chosen_channel(request, require(request, Role.VIEW)), request.GET.copy()
    try:
        return exports.contacts(_selected(request, channel), query.get("format", "spreadsheet_csv"))
    except Refused as refusal:
        messages.error(request, str(refusal))
        query.pop("format", None)
        return redirect(f"{reverse('contacts:contacts')}?{query.urlencode()}")
