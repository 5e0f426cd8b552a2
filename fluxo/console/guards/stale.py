"""A save is refused if what its page showed has changed since."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib.admin.utils import unquote
from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.db.models import Model
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac
from unfold.admin import ModelAdmin

from fluxo import jsontext
from fluxo.console.guards import tickets
from fluxo.schema.problems import Conflict

CHANGED = "Someone changed this since the page was loaded. Load it again in another tab, and compare."


class Stale(Conflict):
    def __init__(self) -> None:
        super().__init__(CHANGED)


def edition_of(state: Any) -> str:
    """Hash JSON data with the secret key, since it can hold more than the page shows."""
    return salted_hmac(__name__, jsontext.encode(state, sort=True), algorithm="sha256").hexdigest()[:32]


def watch(request: HttpRequest, state: Any) -> None:
    """Note the JSON data that the page shows. On a post, raise `Stale` if its page showed other data."""
    edition, sent = edition_of(state), tickets.sent(request)
    # A form that comes back with errors still holds what was typed over the first edition.
    tickets.of_page(request).edition = shown = (sent and sent.edition) or edition
    if shown != edition:
        raise Stale


def watch_form(request: HttpRequest, form: forms.BaseForm) -> None:
    """Watch the form's initial values. A stale form gets an error, and keeps what was typed."""
    try:
        watch(request, {each.name: _as_text(each.field.prepare_value(each.initial)) for each in form})
    except Stale:
        form.add_error(None, CHANGED)


def _as_text(value: Any) -> Any:
    return sorted(map(str, value)) if isinstance(value, list | tuple | set) else str(value)


@contextmanager
def holding(request: HttpRequest, row: Model) -> Iterator[None]:
    """On a post, lock the row and read it again, so that the second of two saves at once sees the first."""
    if request.method != "POST":
        yield
        return
    with transaction.atomic():
        try:
            row.refresh_from_db(from_queryset=type(row)._base_manager.select_for_update(no_key=True))
        except ObjectDoesNotExist:
            raise Http404 from None
        if getattr(row, "removed_at", None):
            raise Http404
        yield


class WatchedAdmin(ModelAdmin):
    """Refuses stale saves of the change form that Django's admin makes."""

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        respond: Callable[..., HttpResponse] = super().changeform_view
        if request.method != "POST" or object_id is None:
            return respond(request, object_id, *args, **kwargs)
        if (row := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        with holding(request, row):
            return respond(request, object_id, *args, **kwargs)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        base: Any = super().get_form(request, obj, change, **kwargs)

        class Watched(base):
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                super().__init__(*args, **kwargs)
                if not self.is_bound:
                    watch_form(request, self)

            def full_clean(self) -> None:
                super().full_clean()
                if self.is_bound:
                    watch_form(request, self)

        return base if obj is None else Watched
