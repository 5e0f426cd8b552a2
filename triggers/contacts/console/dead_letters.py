from uuid import UUID

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from fluxo import jsontext
from fluxo.console.pages import page
from fluxo.console.scoped import has_role, require
from fluxo.core.models import Role
from fluxo.db.fields import printable
from fluxo.schema.problems import Refused
from triggers.contacts import dead_letters
from triggers.contacts.models import DeadLetter, Source

_SHOWN = 200


def _visible(request: HttpRequest) -> QuerySet[DeadLetter]:
    organization = require(request, Role.OPERATE if request.method == "POST" else Role.VIEW)
    return dead_letters.visible(organization.pk, operator=getattr(request.user, "is_superuser", False))


def listing(request: HttpRequest) -> HttpResponseBase:
    letters = _visible(request)
    if request.method == "POST":
        messages.success(request, f"Dead letters dropped: {letters.delete()[0]}.")
        return redirect("contacts:dead-letters")
    return page(
        request,
        "contacts/dead_letters.html",
        "Dead letters",
        rows=letters.defer("content").order_by("-key")[:_SHOWN],
        count=letters.count(),
        may_edit=has_role(request, Role.OPERATE),
        zone=require(request, Role.VIEW).timezone,
    )


def detail(request: HttpRequest, key: UUID) -> HttpResponseBase:
    letter, error = get_object_or_404(_visible(request), key=key), None
    corrections = {
        name: printable(request.POST.get(name, "")) for name in ("kind", "item") if name in request.POST
    }
    if request.method == "POST":
        try:
            if "drop" in request.POST:
                dead_letters.drop(letter)
            else:
                dead_letters.retry(letter, corrections)
            messages.success(request, f"{letter} was {'dropped' if 'drop' in request.POST else 'retried'}.")
            return redirect("contacts:dead-letters")
        except Refused as refusal:
            error = str(refusal)
    pending = letter.content.get("pending")
    return page(
        request,
        "contacts/dead_letter.html",
        str(letter),
        letter=letter,
        text=jsontext.pretty(pending) if pending else printable(letter.content["message"]),
        pending=pending and pending | corrections,
        kinds=Source.values,
        error=error,
        may_edit=has_role(request, Role.OPERATE),
    )
