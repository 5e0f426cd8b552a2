"""What the credential types with OAuth share."""

from typing import Annotated, Any, cast
from urllib.parse import urlencode

from django.urls import reverse
from google.auth import jwt
from pydantic import Field

from fluxo.core.credentials.store import open_credential
from fluxo.core.credentials.types import Credential, CredentialType, credential_types
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.models import Credential as CredentialRow
from fluxo.schema import specs
from fluxo.schema.problems import Problem
from triggers.oauth import held, probes

OptionalSecret = Annotated[str | None, Field(min_length=1, repr=False), specs.Hint(widget="secret")]


class OAuthFields(specs.Spec):
    account: specs.Label = Field(
        "",
        description="The email address of the account whose mail or files are read.",
    )
    client_id: str | None = Field(None, min_length=1, description="Of the app that you registered for Fluxo.")
    client_secret: OptionalSecret = Field(None, description="Of that app.")
    refresh_token: OptionalSecret = Field(None, description="Leave it empty: Connect stores it.")


class Provider(CredentialType):
    """A *service* is what a token is for, named after the kind of trigger that uses it."""

    company: str  # as messages name it
    api_hosts: tuple[str, ...]  # the only ones that get an access token

    def token_url(self, fields: Any) -> str:
        raise NotImplementedError

    def services(self, fields: Any) -> list[str]:
        """Return the services that Connect asks for and Test connection tries."""
        return list(fields.use_for)

    def needs_consent(self, fields: Any) -> bool:
        return True

    def app_grant(self, fields: Any, service: str) -> dict[str, str]:
        """Return the token request of a credential that needs no consent."""
        raise NotImplementedError

    def consent(self, fields: Any) -> tuple[str, dict[str, str]]:
        """Return the URL of the consent page, and the provider's own parameters for it."""
        raise NotImplementedError

    def consenter(self, credential: Credential, granted: dict[str, Any]) -> list[str]:
        """Return the addresses of the account that has just consented."""
        try:
            # It came straight from the token endpoint over TLS, so its signature needs no check (OpenID Core 3.1.3.7).
            claims = jwt.decode(granted.get("id_token", ""), verify=False)
        except ValueError:
            return []
        return [str(claims[name]) for name in ("email", "preferred_username") if name in claims]

    def scope_to_redeem(self, service: str) -> dict[str, str]:
        """Return what a token request for a user must add to get a token for this service."""
        return {}

    def account(self, fields: Any) -> str:
        return str(fields.account).strip()

    def connect_url(self, row: CredentialRow, environment: str) -> str | None:
        try:
            if not self.needs_consent(open_credential(row, environment).fields):
                return None
        except CredentialError:
            return None
        return f"{reverse('oauth-connect', args=[row.pk])}?{urlencode({'environment': environment})}"

    def test(self, credential: Credential) -> str:
        held.forget(credential)  # a token can outlive the consent that it came from
        return probes.run(credential, self.services(credential.fields))


def provider_of(credential: Credential) -> Provider:
    return cast(Provider, credential_types[credential.type])


def account_of(credential: Credential) -> str:
    return provider_of(credential).account(credential.fields).lower()


def require(fields: specs.Spec, *names: str, why: str = "This is required.") -> None:
    """Refuse missing fields, from within a model validator."""
    if missing := [name for name in names if not getattr(fields, name)]:
        raise specs.invalid(*(Problem((name,), why) for name in missing))


def reached(credential: Credential, what: str, address: str) -> str:
    """Say what a probe reached, after checking that it belongs to the credential's account."""
    if address.lower() != account_of(credential):
        raise CredentialError(
            f"This is the {what} of {address}, but the account says {account_of(credential)}."
        )
    return f"Reached the {what} of {address}."
