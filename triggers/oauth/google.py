"""A Google account, by a user's consent or through a service account."""

import json
import time
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from google.auth import crypt, jwt
from pydantic import AfterValidator, Field, model_validator

from fluxo.core.credentials.types import Credential, credential_types
from fluxo.core.credentials.vault import CredentialError
from fluxo.schema import specs
from triggers.oauth import endpoints, probes
from triggers.oauth.client import Client
from triggers.oauth.provider import HTTP, OAuthFields, OptionalSecret, Provider, Scopes, reached, require

_TOKEN_URL = "https://oauth2.googleapis.com/token"
_SCOPES = {
    "gmail": "https://www.googleapis.com/auth/gmail.readonly",
    "drive": "https://www.googleapis.com/auth/drive.readonly",
    "imap": "https://mail.google.com/",
}
_ASSERTION_SECONDS = 3600


@lru_cache(maxsize=32)  # checking an RSA key takes tens of milliseconds
def _service_account(key_file: str) -> tuple[str, crypt.Signer]:
    """Return a service account's address and signer. Its `token_uri` is ignored, so that users cannot aim a request."""
    try:
        info = json.loads(key_file.removeprefix("\ufeff"))
        return str(info["client_email"]), crypt.RSASigner.from_service_account_info(info)
    except (ValueError, KeyError, TypeError):
        raise ValueError("This must be the whole JSON key file of a service account.") from None


def _key_file(text: str) -> str:
    _service_account(text)
    return text


class GoogleFields(OAuthFields):
    service_account_key: Annotated[OptionalSecret, AfterValidator(_key_file), specs.Hint(long=True)] = Field(
        None, description="Instead of an app and Connect: the text of a service account's JSON key file."
    )
    use_for: Annotated[list[Literal["gmail", "drive", "imap", "http"]], specs.OneOrMore] = Field(
        ["gmail", "drive"],
        min_length=1,
        description="The kinds of trigger that Connect asks access for; with http alone, only scopes.",
    )
    scopes: Scopes = Field([], description="Further scopes, for http steps and poll triggers.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.service_account_key:
            why = "This is required, unless there is a service_account_key."
            require(self, "account", "client_id", "client_secret", why=why)
        if self.use_for == [HTTP]:
            require(self, "scopes", why="With use_for: http, say what to ask access for.")
        return self

    @property
    def all_scopes(self) -> list[str]:
        return [*(_SCOPES[service] for service in self.use_for if service != HTTP), *self.scopes]


@credential_types.register
class Google(Provider):
    name, label, Fields = "google", "Google: Gmail and Drive", GoogleFields
    company = "Google"
    api_hosts = ("gmail.googleapis.com", "www.googleapis.com")
    default_hosts = ("*.googleapis.com",)

    def token_url(self, fields: Any) -> str:
        return _TOKEN_URL

    def services(self, fields: GoogleFields) -> list[str]:
        if fields.account or fields.use_for == [HTTP]:
            return list(fields.use_for)
        return ["drive"]  # a service account has no mailbox of its own

    def needs_consent(self, fields: GoogleFields) -> bool:
        # A secret that a file leaves out stays stored, so the client id is what says that an app is meant.
        return bool(fields.client_id) or not fields.service_account_key

    def consent(self, fields: GoogleFields) -> tuple[str, dict[str, str]]:
        scope = " ".join(["openid", "email", *fields.all_scopes])
        # Without the prompt, only the very first consent gives a refresh token.
        query = {
            "scope": scope,
            "access_type": "offline",
            "prompt": "consent",
            "login_hint": self.account(fields),
        }
        return endpoints.routed("https://accounts.google.com/o/oauth2/v2/auth"), query

    def consenter(self, credential: Credential, granted: dict[str, Any]) -> list[str]:
        given = str(granted.get("scope")).split()
        needed = {service: _SCOPES[service] for service in credential.fields.use_for if service != HTTP}
        # Google reports short names such as `email` under others.
        needed |= {scope: scope for scope in credential.fields.scopes if scope.startswith("https://")}
        if refused := [name for name, scope in needed.items() if scope not in given]:
            raise CredentialError(
                f"Access for {' and '.join(refused)} was not ticked. Tick it, or change use_for or scopes."
            )
        return super().consenter(credential, granted)

    def app_grant(self, fields: Any, service: str) -> dict[str, str]:
        (address, signer), now = _service_account(fields.service_account_key), int(time.time())
        scope = " ".join(fields.scopes or fields.all_scopes) if service == HTTP else _SCOPES[service]
        claims = {"iss": address, "scope": scope, "aud": _TOKEN_URL, "iat": now}
        claims |= {"exp": now + _ASSERTION_SECONDS, **({"sub": fields.account} if fields.account else {})}
        assertion = jwt.encode(signer, claims).decode()
        return {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}

    def account(self, fields: Any) -> str:
        return super().account(fields) or _service_account(fields.service_account_key)[0]


@probes.register("gmail")
def _probe_gmail(credential: Credential) -> str:
    profile = Client(credential, "gmail").json(
        "GET", "https://gmail.googleapis.com/gmail/v1/users/me/profile"
    )
    return reached(credential, "Gmail", profile["emailAddress"])


@probes.register("drive")
def _probe_drive(credential: Credential) -> str:
    about = Client(credential, "drive").json("GET", "https://www.googleapis.com/drive/v3/about?fields=user")
    return reached(credential, "Drive", about["user"]["emailAddress"])
