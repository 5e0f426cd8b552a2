"""A Dropbox account, by its user's consent."""

from typing import Any, Self

from pydantic import model_validator

from fluxo.core.credentials.types import credential_types
from triggers.oauth.provider import OAuthFields, Provider, require


class DropboxFields(OAuthFields):
    @model_validator(mode="after")
    def _complete(self) -> Self:
        require(self, "account", "client_id", "client_secret")
        return self


@credential_types.register
class Dropbox(Provider):
    name, label, Fields = "dropbox", "Dropbox", DropboxFields
    company = "Dropbox"
    api_hosts = ("api.dropboxapi.com", "content.dropboxapi.com")

    def token_url(self, fields: Any) -> str:
        return "https://api.dropboxapi.com/oauth2/token"
