"""One request to a provider's token endpoint (RFC 6749, sections 3.2 and 5)."""

import contextvars
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.utils import timezone

from fluxo import outbound
from fluxo.core.credentials.types import Credential
from fluxo.core.credentials.vault import CredentialError
from fluxo.expressions.values import as_number
from fluxo.masking import Masker
from triggers.oauth.grants import Token
from triggers.oauth.responses import error_in, object_in, quoted, transient_failure
from triggers.polling.source import PollFailed, Reconnect

SECONDS = 15
_RENEW_EARLY = timedelta(minutes=2)
_LONGEST_LIFE_SECONDS = 10 * 365 * 86400
_NEEDS_CONSENT = {"invalid_grant", "interaction_required", "consent_required", "bad_refresh_token"}
_SECRET_FIELDS = ("refresh_token", "code", "code_verifier", "assertion")


@dataclass(frozen=True, repr=False)
class TokenRequest:
    party: str  # as messages name the provider
    url: str
    form: dict[str, str]
    headers: dict[str, str]


@dataclass(frozen=True, repr=False)
class Granted:
    token: Token
    refresh_token: str | None
    data: dict[str, Any]


def redeem(credential: Credential, request: TokenRequest) -> Granted:
    """Send the request. Raises `Reconnect`, `PollFailed`, `OutboundError` or `CredentialError`."""
    began = timezone.now()
    # In a context of its own, since the caller's deadline must not cut off a response with a rotated token.
    response = contextvars.Context().run(_post, request)
    data = object_in(response.json())
    if not (response.ok and isinstance(value := data.get("access_token"), str) and value):
        raise _failure(credential, request, response)
    token, successor = Token(value), data.get("refresh_token")
    if (seconds := as_number(data.get("expires_in"))) and seconds > 0:
        life = timedelta(seconds=min(float(seconds), _LONGEST_LIFE_SECONDS))
        token.renew_at, token.expires_at = began + life - min(_RENEW_EARLY, life / 5), began + life
    return Granted(token, successor if isinstance(successor, str) and successor else None, data)


def _post(request: TokenRequest) -> outbound.Response:
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    return outbound.request(
        "POST",
        request.url,
        headers=headers | request.headers,
        body=urlencode(request.form).encode(),
        timeout=SECONDS,
        same_host_only=True,
    )


def _failure(credential: Credential, request: TokenRequest, response: outbound.Response) -> Exception:
    party, slug = request.party, credential.slug
    sent = [request.form.get(name, "") for name in _SECRET_FIELDS]
    mask = Masker([*credential.secrets, *sent, *request.headers.values()])
    if failure := transient_failure(party, response, mask):
        # An outage of the token endpoint says nothing about the item that was being fetched.
        return PollFailed(
            f'No token for the credential "{slug}": {failure}', retry_after=failure.retry_after or timedelta()
        )
    code, said = error_in(response)[0], quoted(response, mask)
    if "refresh_token" in request.form and code in _NEEDS_CONSENT:
        return Reconnect(
            f'{party} says that the access was revoked or has expired: {said} Reconnect the credential "{slug}".'
        )
    if response.ok and not code:
        return PollFailed(f'{party} responded without a token for the credential "{slug}".')
    return CredentialError(f'{party} refused the credential "{slug}": {said}')
