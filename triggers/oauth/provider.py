"""What the credential types with OAuth share."""

from typing import Annotated, Any, cast
from urllib.parse import urlencode

from django.template.loader import render_to_string
from django.urls import reverse
from google.auth import jwt
from pydantic import Field

from fluxo.core.credentials.sending import TokenType
from fluxo.core.credentials.store import open_credential
from fluxo.core.credentials.types import Credential, credential_types
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.models import Credential as CredentialRow
from fluxo.outbound import host_matches
from fluxo.schema import specs
from fluxo.schema.problems import Problem
from triggers.oauth import attention, endpoints, probes, tokens
from triggers.oauth.token_endpoint import TokenRequest

HTTP = "http"  # the service of `http` steps and `poll` triggers
Scopes = Annotated[list[Annotated[str, Field(min_length=1)]], specs.OneOrMore]
OptionalSecret = Annotated[str | None, Field(min_length=1, repr=False), specs.Hint(widget="secret")]


class OAuthFields(specs.Spec):
    account: specs.Label = Field(
        "",
        description="The email address of the account whose mail or files are read.",
    )
    client_id: str | None = Field(None, min_length=1, description="Of the app that you registered for Fluxo.")
    client_secret: OptionalSecret = Field(None, description="Of that app.")
    refresh_token: OptionalSecret = Field(None, description="Leave it empty: Connect stores it.")


class Provider(TokenType):
    """A *service* is what a token is for, named after the kind of trigger that uses it."""

    company: str  # as messages name it
    api_hosts: tuple[str, ...]  # the only ones to which the provider's own kinds send an access token
    gives_refresh_tokens = True  # so a consent without one went wrong

    def token_url(self, fields: Any) -> str:
        raise NotImplementedError

    def services(self, fields: Any) -> list[str]:
        """Return the services that Connect asks for and Test connection tries."""
        return list(fields.use_for)

    def needs_consent(self, fields: Any) -> bool:
        return True

    def can_connect(self, fields: Any) -> bool:
        return self.needs_consent(fields)

    def token_request(self, credential: Credential, form: dict[str, str]) -> TokenRequest:
        """Address a form to the token endpoint, and authenticate the client."""
        fields = credential.fields
        if fields.client_id:
            form = form | {"client_id": fields.client_id, "client_secret": fields.client_secret or ""}
        return TokenRequest(self.company, endpoints.routed(self.token_url(fields)), form, {})

    def renewal(self, credential: Credential, service: str, refresh_token: str | None) -> TokenRequest:
        if refresh_token is None:
            return self.token_request(credential, self.app_grant(credential.fields, service))
        form = {"grant_type": "refresh_token", "refresh_token": refresh_token}
        return self.token_request(credential, form | self.scope_to_redeem(credential.fields, service))

    def access_token(self, credential: Credential, service: str = HTTP) -> str:
        return tokens.access_token(self, credential, service)

    def token_refused(self, credential: Credential, token: str) -> None:
        tokens.report_refusal(credential, HTTP, token)

    def routed(self, url: str) -> str:
        return endpoints.routed(url) if host_matches(endpoints.host_of(url), self.default_hosts) else url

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

    def scope_to_redeem(self, fields: Any, service: str) -> dict[str, str]:
        """Return what a token request for a user must add to get a token for this service."""
        return {}

    def account(self, fields: Any) -> str:
        return str(fields.account).strip()

    def connect_url(self, row: CredentialRow, environment: str) -> str | None:
        try:
            if not self.can_connect(open_credential(row, environment).fields):
                return None
        except CredentialError:
            return None
        return f"{reverse('oauth-connect', args=[row.pk])}?{urlencode({'environment': environment})}"

    def panel(self, row: CredentialRow) -> str:
        return render_to_string("oauth/panel.html", attention.for_page(row))

    def test(self, credential: Credential) -> str:
        tokens.forget(credential)  # a token can outlive the consent that it came from
        return probes.run(credential, self.services(credential.fields))


def provider_of(credential: Credential) -> Provider:
    return cast(Provider, credential_types[credential.type])


@probes.register(HTTP)
def _probe(credential: Credential) -> str:
    provider_of(credential).access_token(credential)
    return "Got an access token."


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
