"""The two ends of Connect. What ties them together stays in the user's session."""

import secrets
import time
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_GET, require_POST

from fluxo.core.access import may, organizations_of
from fluxo.core.credentials.store import open_credential
from fluxo.core.credentials.types import Credential, credential_types
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.models import Credential as CredentialRow
from fluxo.core.models import Role
from fluxo.outbound import OutboundError
from triggers.oauth import consent
from triggers.oauth.provider import account_of
from triggers.polling.source import PollFailed

_SESSION_KEY = "oauth"
_SECONDS_TO_CONSENT = 30 * 60


@require_POST
def connect(request: HttpRequest, pk: int) -> HttpResponse:
    row, environment = _managed(request, pk), request.GET.get("environment", "")
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(64)
    try:
        url = consent.url(_opened(row, environment), state, verifier)
    except CredentialError as error:
        messages.error(request, str(error))
        return _back_to(row)
    attempt = {"credential": pk, "environment": environment, "verifier": verifier, "at": time.time()}
    request.session[_SESSION_KEY] = _attempts(request) | {state: attempt}
    return HttpResponseRedirect(url)


@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    attempts = _attempts(request)
    attempt = attempts.pop(request.GET.get("state", ""), None)
    request.session[_SESSION_KEY] = attempts
    if attempt is None:
        messages.error(
            request,
            "This consent is too old, or was not begun in this browser at this URL. "
            "Open the credential and press Connect again.",
        )
        return HttpResponseRedirect("/admin/core/credential/")
    row = _managed(request, attempt["credential"])
    try:
        credential = _opened(row, attempt["environment"])
        if not (code := request.GET.get("code")):
            why = request.GET.get("error_description") or request.GET.get("error") or "no reason"
            raise CredentialError(f"Access was not given: {why[:300].rstrip('.')}.")
        consent.finish(row, credential, code, attempt["verifier"], request.user.get_username())
    except (CredentialError, PollFailed, OutboundError) as error:
        messages.error(request, f"Not connected. {error}")
    else:
        messages.success(
            request, f"Connected as {account}." if (account := account_of(credential)) else "Connected."
        )
    return _back_to(row)


def _attempts(request: HttpRequest) -> dict[str, Any]:
    attempts = request.session.get(_SESSION_KEY, {})
    return {state: each for state, each in attempts.items() if time.time() - each["at"] < _SECONDS_TO_CONSENT}


def _managed(request: HttpRequest, pk: int) -> CredentialRow:
    visible = organizations_of(request.user, Role.VIEW)
    row = get_object_or_404(CredentialRow, pk=pk, removed_at=None, organization__in=visible)
    if not may(request.user, Role.MANAGE, row.organization_id):
        raise PermissionDenied
    return row


def _opened(row: CredentialRow, environment: str) -> Credential:
    credential = open_credential(row, environment)
    if not credential_types[credential.type].connect_url(row, environment):
        raise CredentialError(f'The credential "{row.slug}" needs no consent.')
    return credential


def _back_to(row: CredentialRow) -> HttpResponse:
    return HttpResponseRedirect(f"/admin/core/credential/{row.pk}/change/")
