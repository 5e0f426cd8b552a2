"""A Dropbox account, by its user's consent."""

from typing import Any, Self

from pydantic import Field, model_validator

from fluxo.core.credentials.types import Credential, credential_types
from triggers.oauth import endpoints, probes
from triggers.oauth.client import Client
from triggers.oauth.provider import OAuthFields, Provider, Scopes, reached, require

_SCOPE = "account_info.read files.metadata.read files.content.read"


class DropboxFields(OAuthFields):
    scopes: Scopes = Field(
        [], description="Further scopes that Connect asks for, for steps and poll triggers."
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        require(self, "account", "client_id", "client_secret")
        return self


@credential_types.register
class Dropbox(Provider):
    name, label, Fields = "dropbox", "Dropbox", DropboxFields
    company = "Dropbox"
    api_hosts = default_hosts = ("api.dropboxapi.com", "content.dropboxapi.com")

    def token_url(self, fields: Any) -> str:
        return "https://api.dropboxapi.com/oauth2/token"

    def services(self, fields: Any) -> list[str]:
        return ["dropbox"]

    def consent(self, fields: Any) -> tuple[str, dict[str, str]]:
        scope = " ".join([_SCOPE, *fields.scopes])
        return endpoints.routed("https://www.dropbox.com/oauth2/authorize"), {
            "scope": scope,
            "token_access_type": "offline",
        }

    def consenter(self, credential: Credential, granted: dict[str, Any]) -> list[str]:
        return [_address(Client(credential, "dropbox", token=granted["access_token"]))]


def _address(client: Client) -> str:
    return str(client.json("POST", "https://api.dropboxapi.com/2/users/get_current_account")["email"])


@probes.register("dropbox")
def _probe(credential: Credential) -> str:
    return reached(credential, "Dropbox", _address(Client(credential, "dropbox")))
