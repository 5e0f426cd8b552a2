"""A form that is sent twice has one effect.

A post first inserts a receipt, whose primary key comes from its ticket and its content. A repeat finds the key
taken, waits for the first post, and is sent where that one led. A post that had no effect, such as a form with
errors, gives its receipt back.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect, JsonResponse
from django.utils.crypto import salted_hmac

from fluxo.console.guards import refusals
from fluxo.core.models import Receipt
from fluxo.db.keys import digest

_SECONDS_TO_WAIT = 15
_SENT_BEFORE = "This was sent before, so it was not done again."
_SHOWN_ONCE = f"{_SENT_BEFORE} What it showed then, such as a new token, is not shown a second time."
_UNFINISHED = "This was sent before, and has not finished. Check what became of it before you send it anew."


def once(request: HttpRequest, showing: str, respond: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    key = _key_of(request, showing)
    if earlier := _claim(key):
        return _repeat(request, earlier)
    location, receipt = "", Receipt.objects.filter(key=key)
    commits: list[bool] = []
    try:
        with _noting(commits):
            response = respond()
        if response.get("Location", "").startswith("/") and (commits or not _has_error(request)):
            location = response["Location"]
        return response
    finally:
        # A redirect counts even without a write, since the effect can be a mail.
        if commits or location:
            receipt.update(is_done=True, location=location)
        else:
            receipt.delete()


def _key_of(request: HttpRequest, showing: str) -> UUID:
    """Hash the post with the secret key, since it can hold a password."""
    parts: list[object] = [request.user.pk, showing, request.get_full_path()]
    parts.append(request.body if refusals.is_from_script(request) else sorted(request.POST.lists()))
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            content = hashlib.sha256()
            for chunk in upload.chunks():
                content.update(chunk)
            upload.seek(0)
            parts += [name, upload.name, content.hexdigest()]
    return UUID(bytes=salted_hmac(__name__, digest(*parts).bytes, algorithm="sha256").digest()[:16])


def _claim(key: UUID) -> Receipt | None:
    """Take the key, or return the receipt of the post that has it."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT
    while True:
        receipt, is_new = Receipt.objects.get_or_create(key=key)
        if is_new:
            return None
        if receipt.is_done or time.monotonic() > deadline:
            return receipt
        time.sleep(0.05)


@contextmanager
def _noting(commits: list[bool]) -> Iterator[None]:
    """Add to `commits` for each write that is committed. One that is rolled back, as a trial's, adds nothing."""

    def note(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        result = execute(sql, *rest)
        if sql.lstrip()[:6].upper() in ("INSERT", "UPDATE", "DELETE"):
            transaction.on_commit(lambda: commits.append(True))
        return result

    with connection.execute_wrapper(note):
        yield


def _has_error(request: HttpRequest) -> bool:
    waiting: Any = messages.get_messages(request)
    found = any(message.level >= messages.ERROR for message in waiting)
    waiting.used = False
    return found


def _repeat(request: HttpRequest, earlier: Receipt) -> HttpResponseBase:
    if not earlier.location:
        return refusals.refuse(request, "Already sent", _SHOWN_ONCE if earlier.is_done else _UNFINISHED)
    messages.info(request, _SENT_BEFORE)
    if refusals.is_from_script(request):
        return JsonResponse({"next": earlier.location})
    return HttpResponseRedirect(earlier.location)
