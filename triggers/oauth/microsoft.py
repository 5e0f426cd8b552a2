"""A Microsoft 365 or Outlook.com mailbox, by a user's consent or as an app that an admin allowed."""

from typing import Annotated, Literal, Self
from urllib.parse import quote

from pydantic import AfterValidator, Field, model_validator

from fluxo.core.credentials.types import Credential, credential_types
from fluxo.schema import specs
from fluxo.schema.problems import Problem
from triggers.oauth import endpoints, probes
from triggers.oauth.client import Client
from triggers.oauth.provider import HTTP, OAuthFields, Provider, Scopes, account_of, require

_USER_SCOPES = {
    "graph_mail": "https://graph.microsoft.com/Mail.Read",
    "imap": "https://outlook.office.com/IMAP.AccessAsUser.All",
}
_APP_SCOPES = {
    "graph_mail": "https://graph.microsoft.com/.default",
    "imap": "https://outlook.office365.com/.default",
    HTTP: "https://graph.microsoft.com/.default",
}
_SIGN_IN = "openid profile email offline_access"
_ANY_TENANT = ("common", "organizations", "consumers")


def _tenant(text: str) -> str:
    if not all(label.replace("-", "").isalnum() and label.isascii() for label in text.split(".")):
        raise ValueError("Write the directory's id, or a domain such as example.onmicrosoft.com.")
    return text


class MicrosoftFields(OAuthFields):
    tenant: Annotated[str, AfterValidator(_tenant)] = Field(
        "common", description="The directory's id or domain. With common, the app must be multi-tenant."
    )
    app_only: bool = Field(False, description="Use the app's own permissions, without Connect.")
    use_for: Annotated[list[Literal["graph_mail", "imap", "http"]], specs.OneOrMore] = Field(
        ["graph_mail"],
        min_length=1,
        description="The kinds of trigger that Connect asks access for; with http alone, only scopes.",
    )
    scopes: Scopes = Field([], description="Further scopes, of one API, for http steps and poll triggers.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        require(self, "account", "client_id", "client_secret")
        if self.app_only and self.tenant in _ANY_TENANT:
            raise specs.invalid(Problem(("tenant",), "With app_only, give the directory's own id or domain."))
        if HTTP in self.use_for and not self.app_only:
            require(self, "scopes", why="With use_for: http, say what to ask access for.")
        return self

    def user_scopes(self, service: str) -> list[str]:
        return (self.scopes or [_USER_SCOPES["graph_mail"]]) if service == HTTP else [_USER_SCOPES[service]]


@credential_types.register
class Microsoft(Provider):
    name, label, Fields = "microsoft", "Microsoft 365 or Outlook.com", MicrosoftFields
    company = "Microsoft"
    api_hosts = default_hosts = ("graph.microsoft.com",)

    def token_url(self, fields: MicrosoftFields) -> str:
        return f"https://login.microsoftonline.com/{fields.tenant}/oauth2/v2.0/token"

    def needs_consent(self, fields: MicrosoftFields) -> bool:
        return not fields.app_only

    def app_grant(self, fields: MicrosoftFields, service: str) -> dict[str, str]:
        # An app can only ask for all that it was granted on one API, which is that API's `.default`.
        own = [scope for scope in fields.scopes if scope.endswith("/.default") and service == HTTP]
        return {"grant_type": "client_credentials", "scope": own[0] if own else _APP_SCOPES[service]}

    def consent(self, fields: MicrosoftFields) -> tuple[str, dict[str, str]]:
        own = [_USER_SCOPES[service] for service in fields.use_for if service != HTTP]
        scope = " ".join([_SIGN_IN, *own, *fields.scopes])
        url = f"https://login.microsoftonline.com/{fields.tenant}/oauth2/v2.0/authorize"
        return endpoints.routed(url), {"scope": scope, "login_hint": self.account(fields)}

    def scope_to_redeem(self, fields: MicrosoftFields, service: str) -> dict[str, str]:
        # One consent can cover Graph and IMAP, but a token is for one of them.
        return {"scope": " ".join([_SIGN_IN, *fields.user_scopes(service)])}


def mailbox_url(credential: Credential) -> str:
    user = f"users/{quote(account_of(credential), safe='@')}" if credential.fields.app_only else "me"
    return f"https://graph.microsoft.com/v1.0/{user}"


@probes.register("graph_mail")
def _probe(credential: Credential) -> str:
    inbox = Client(credential, "graph_mail").json("GET", f"{mailbox_url(credential)}/mailFolders/inbox")
    return f"Reached the mailbox. Messages in its inbox: {inbox['totalItemCount']:,}."
