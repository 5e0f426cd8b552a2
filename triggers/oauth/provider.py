"""What the credential types with OAuth share."""

from typing import Annotated, Any, cast

from pydantic import Field

from fluxo.core import specs
from fluxo.core.credentials.types import CredentialType, Opened, credential_types
from fluxo.core.problems import Problem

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

    def app_grant(self, fields: Any, service: str) -> dict[str, str] | None:
        """The token request of a credential that needs nobody's consent. None for one that does."""
        return None

    def scope_to_redeem(self, service: str) -> dict[str, str]:
        """What a token request for a user must add to get a token for this service."""
        return {}

    def account(self, fields: Any) -> str:
        return str(fields.account).strip()


def provider_of(credential: Opened) -> Provider:
    return cast(Provider, credential_types[credential.type])


def account_of(credential: Opened) -> str:
    return provider_of(credential).account(credential.fields).lower()


def require(fields: specs.Spec, *names: str, why: str = "This is required.") -> None:
    """For a model validator."""
    if missing := [name for name in names if not getattr(fields, name)]:
        raise specs.invalid(*(Problem((name,), why) for name in missing))
