"""Puts the guards around a view. The console and `for_people` do so for all of theirs."""

from collections.abc import Callable
from functools import partial

from django.http import Http404, HttpRequest, HttpResponseBase

from fluxo.console.guards import refusals, repeats, stale, tickets

_REMOVED = "It was removed since the page was loaded. What you entered is still here, to copy."


def guarded(request: HttpRequest, view: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    if (ticket := tickets.sent(request)) is None:
        return view()
    respond = partial(_explaining, request, view)
    # A script that only asks, as the editor does while someone types, names no showing.
    return repeats.once(request, ticket.showing, respond) if ticket.showing else respond()


def _explaining(request: HttpRequest, view: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    try:
        return view()
    except stale.Stale:
        return refusals.refuse(request, "Nothing was saved", stale.CHANGED, show_typed=True)
    except Http404:
        return refusals.refuse(request, "Nothing was saved", _REMOVED, status=404, show_typed=True)
