"""Connect: the authorization code flow of RFC 6749, with the PKCE of RFC 7636."""

import base64
import hashlib
from urllib.parse import quote, urlencode

from django.conf import settings
from django.db import transaction
from django.urls import reverse

from fluxo.core.credentials.types import Credential
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.models import Change
from fluxo.core.models import Credential as CredentialRow
from triggers.models import Trigger
from triggers.oauth import token_endpoint, tokens
from triggers.oauth.provider import account_of, provider_of
from triggers.polling.memory import changing


def redirect_uri() -> str:
    return f"{settings.FLUXO_PUBLIC_URL}{reverse('oauth-callback')}"


def url(credential: Credential, state: str, verifier: str) -> str:
    """Return the provider's page that asks the user."""
    url, own = provider_of(credential).consent(credential.fields)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
    query = {
        "response_type": "code",
        "client_id": credential.fields.client_id,
        "redirect_uri": redirect_uri(),
        "state": state,
        "code_challenge": challenge,
        "code_challenge_method": "S256",
    }
    # The provider's URL keeps a query of its own (RFC 6749, section 3.1).
    return f"{url}{'&' if '?' in url else '?'}{urlencode(query | own, quote_via=quote)}"


def finish(row: CredentialRow, credential: Credential, code: str, verifier: str, actor: str) -> None:
    """Store the consent. On `CredentialError`, `PollFailed` or `OutboundError` the credential is unchanged."""
    provider, account = provider_of(credential), account_of(credential)
    service = provider.services(credential.fields)[0]
    form = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
    form |= {"redirect_uri": redirect_uri()} | provider.scope_to_redeem(credential.fields, service)
    granted = token_endpoint.redeem(credential, provider.token_request(credential, form))
    if account:
        _check_account(account, provider.consenter(credential, granted.data))
    if provider.gives_refresh_tokens and not granted.refresh_token:
        raise CredentialError(f"{provider.company} gave no lasting access. Press Connect again.")
    with transaction.atomic():
        tokens.store_consent(credential, service, granted)
        Change.objects.create(
            organization_id=row.organization_id,
            section="credentials",
            slug=row.slug,
            definition=row.definition,
            summary=f"connected it as {account}" if account else "connected it",
            actor=actor,
        )
        _end_backoff(row)


def _check_account(account: str, signed_in: list[str]) -> None:
    """A trigger's state belongs to the account. With another one's mail or files, all of them would look new."""
    if account not in (name.lower() for name in signed_in):
        raise CredentialError(
            f"You signed in as {signed_in[0] if signed_in else 'someone else'}, but this credential is for "
            f"{account}. Sign in with that account, or change the credential's account."
        )


def _end_backoff(row: CredentialRow) -> None:
    """End the backoff of the triggers that lacked this consent, which could otherwise wait up to an hour."""
    for trigger in Trigger.objects.filter(organization=row.organization_id, removed_at=None).order_by("pk"):
        if trigger.definition.get("credential") == row.slug:
            with changing(trigger.pk) as (memory, _):
                memory.failures, memory.not_before = 0, None
