from collections.abc import Callable
from typing import TypeVar

from django.http import HttpRequest, HttpResponseBase
from django.urls import Resolver404, get_resolver
from django.views.decorators.csrf import csrf_exempt

View = TypeVar("View", bound=Callable[..., HttpResponseBase])
Next = Callable[[HttpRequest], HttpResponseBase]


def for_machines(view: View) -> View:
    """Marks a view that needs no session, user, CSRF check or known Host, such as a webhook."""
    view = csrf_exempt(view)
    view.for_machines = True  # type: ignore[attr-defined]
    return view


def shortcut_for_machines(get_response: Next) -> Next:
    """Calls such a view at once: the rest of the middleware would cost more than the view itself."""
    resolver = get_resolver()

    def middleware(request: HttpRequest) -> HttpResponseBase:
        try:
            match = resolver.resolve(request.path_info)
        except Resolver404:
            return get_response(request)
        if not getattr(match.func, "for_machines", False):
            return get_response(request)
        response: HttpResponseBase = match.func(request, *match.args, **match.kwargs)
        response["X-Content-Type-Options"] = "nosniff"
        return response

    return middleware
