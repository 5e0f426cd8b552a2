"""Getting access tokens from a provider."""

from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from fluxo import outbound
from fluxo.core.credentials.store import store_secrets
from fluxo.core.credentials.types import Credential
from fluxo.core.credentials.vault import CredentialError
from triggers.oauth import endpoints, held
from triggers.oauth.provider import provider_of
from triggers.oauth.responses import error_in, object_in, quoted, transient_failure
from triggers.polling.source import PollFailed, Reconnect

_NEEDS_CONSENT = {"invalid_grant", "interaction_required", "consent_required"}


def access_token(credential: Credential, service: str) -> str:
    """Return a valid token. Raises `Reconnect`, `PollFailed`, `OutboundError` or `CredentialError`."""
    if token := held.get(credential, service):
        return token
    granted = _grant(credential, service)
    seconds = str(granted.get("expires_in"))
    held.put(credential, service, granted["access_token"], int(seconds) if seconds.isdecimal() else 0)
    return str(granted["access_token"])


def _grant(credential: Credential, service: str) -> dict[str, Any]:
    provider, stored = provider_of(credential), credential.fields.refresh_token
    if not provider.needs_consent(credential.fields):
        return redeem(credential, provider.app_grant(credential.fields, service))
    if not stored:
        raise CredentialError(
            f'The credential "{credential.slug}" is not connected yet: press Connect on its page.'
        )
    form = {"grant_type": "refresh_token", "refresh_token": stored, **provider.scope_to_redeem(service)}
    granted = redeem(credential, form)
    if (successor := granted.get("refresh_token")) and successor != stored:
        store_secrets(credential, refresh_token=str(successor))
    return granted


def redeem(credential: Credential, form: dict[str, str]) -> dict[str, Any]:
    """Return the token endpoint's response, which has an `access_token`."""
    provider, fields = provider_of(credential), credential.fields
    url = provider.token_url(fields)
    endpoints.require_host(credential, endpoints.host_of(url))
    app = (
        {"client_id": fields.client_id, "client_secret": fields.client_secret or ""}
        if fields.client_id
        else {}
    )
    response = outbound.request(
        "POST",
        endpoints.routed(url),
        headers={"Content-Type": "application/x-www-form-urlencoded"},
        body=urlencode(form | app).encode(),
        same_host_only=True,
    )
    granted = object_in(response.json())
    if response.ok and isinstance(granted.get("access_token"), str):
        return granted
    if response.ok:
        raise PollFailed(f"{provider.company} answered without a token.")
    if failure := transient_failure(provider.company, response):
        # An outage of the token endpoint says nothing about the item that was being fetched.
        raise PollFailed(str(failure), retry_after=failure.retry_after or timedelta())
    if "refresh_token" in form and error_in(response)[0] in _NEEDS_CONSENT:
        raise Reconnect(
            f"{provider.company} says that the access was revoked or has expired: {quoted(response)}"
        )
    raise CredentialError(
        f'{provider.company} refused the credential "{credential.slug}": {quoted(response)}'
    )
