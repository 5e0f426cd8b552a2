"""What the pages for business users share."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from fluxo.console.guards.posts import guarded, keeping_what_was_typed
from fluxo.console.site import site
from fluxo.expressions import EvaluationError, inline_content, is_file
from forms_app.access import Person, name_of
from runs.files import showing

View = Callable[..., HttpResponseBase]
PAGE_SIZE = 25


def for_people(view: View) -> View:
    """Restrict a view to signed-in users, guard its forms, and pass it a `Person` after the request."""

    @wraps(view)
    def wrapped(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        return guarded(request, partial(view, request, Person(request.user), **arguments))

    return never_cache(keeping_what_was_typed(login_required(wrapped)))


def frame(request: HttpRequest) -> dict[str, Any]:
    """Give every template the context for the bar at the top. An error can come before there is a user."""
    if not hasattr(request, "user") or not request.user.is_authenticated:
        return {}
    return {"own_name": name_of(request.user), "has_console": site.has_permission(request)}


def page(request: HttpRequest, template: str, status: int = 200, **context: Any) -> HttpResponse:
    return render(request, f"forms_app/{template}.html", context, status=status)


def notice(request: HttpRequest, status: int, title: str, text: str) -> HttpResponse:
    return page(request, "notice", status, title=title, text=text)


def download(value: Any) -> FileResponse:
    with suppress(EvaluationError):
        if is_file(value):
            return showing.download(str(value["name"] or "file"), inline_content(value))
    raise Http404
