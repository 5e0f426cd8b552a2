from functools import partial, wraps
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.cache import never_cache

from fluxo.console.guards.posts import guarded
from forms_app.views.base import View


def with_guards(view: View) -> View:
    """Guard the forms of a view that takes no `Person`, and keep its pages out of caches."""

    @wraps(view)
    def wrapped(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        return guarded(request, partial(view, request, **arguments))

    return never_cache(wrapped)


def user_of(request: HttpRequest) -> User:
    """Return a copy of the signed-in user, which a form can change without changing the page's frame."""
    return User.objects.get(username=request.user.get_username())


class Plain(forms.Form):
    """Takes from allauth's fields the placeholders that repeat their labels, and its help in HTML."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.widget.attrs.pop("placeholder", None)
            field.help_text = ""
        next(iter(self.fields.values())).widget.attrs["autofocus"] = True
