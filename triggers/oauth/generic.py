"""The type `oauth2`, for any provider that follows RFC 6749."""

import base64
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs, quote, urlsplit

from pydantic import AfterValidator, Field, model_validator

from fluxo.core.credentials.types import Credential, credential_types
from fluxo.outbound import OutboundError
from fluxo.outbound.http import parse_url
from fluxo.schema import specs
from fluxo.schema.problems import Problem
from triggers.oauth.provider import HTTP, OptionalSecret, Provider, Scopes, require
from triggers.oauth.token_endpoint import TokenRequest


def _endpoint(url: str) -> str:
    try:
        parsed = parse_url(url)
    except OutboundError as error:
        raise ValueError(str(error)) from None
    if parsed.auth or parsed.fragment is not None:
        raise ValueError("This URL cannot have a user name, a password or a #.")
    return url


Endpoint = Annotated[str, AfterValidator(_endpoint)]


class OAuth2Fields(specs.Spec):
    token_url: Endpoint = Field(title="Token URL", description="The provider's token endpoint.")
    authorize_url: Endpoint | None = Field(
        None,
        title="Authorize URL",
        description="The provider's consent page, for Connect. Without it, client credentials are used.",
    )
    client_id: str = Field(min_length=1, description="Of the app that you registered for Fluxo.")
    client_secret: OptionalSecret = Field(None, description="Of that app. A public client has none.")
    client_auth: Literal["basic", "body"] = Field(
        "basic", description="Whether the id and the secret go as HTTP Basic authentication or in the body."
    )
    scopes: Scopes = Field([], description="What to ask access for.")
    token_parameters: dict[str, str] = Field({}, description="Added to each token request, such as audience.")
    refresh_token: OptionalSecret = Field(None, description="One that you have already, in place of Connect.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.authorize_url or self.refresh_token):
            require(self, "client_secret", why="This is required, unless there is an authorize_url.")
        if "client_secret" in self.token_parameters:
            raise specs.invalid(
                Problem(("token_parameters",), "These are shown, so they cannot hold the secret.")
            )
        return self


@credential_types.register
class OAuth2(Provider):
    name, label, Fields = "oauth2", "OAuth 2: any provider", OAuth2Fields
    gives_refresh_tokens = False

    def services(self, fields: Any) -> list[str]:
        return [HTTP]

    def needs_consent(self, fields: Any) -> bool:
        return bool(fields.authorize_url or fields.refresh_token)

    def can_connect(self, fields: OAuth2Fields) -> bool:
        return bool(fields.authorize_url)

    def account(self, fields: Any) -> str:
        return ""

    def app_grant(self, fields: OAuth2Fields, service: str) -> dict[str, str]:
        return {"grant_type": "client_credentials", **_scope(fields)}

    def consent(self, fields: Any) -> tuple[str, dict[str, str]]:
        query = _scope(fields)
        # Without the prompt, an OpenID provider ignores offline_access (OpenID Connect Core, section 11).
        has_prompt = "prompt" in parse_qs(urlsplit(fields.authorize_url).query)
        if {"openid", "offline_access"} <= set(query.get("scope", "").split()) and not has_prompt:
            query["prompt"] = "consent"
        return fields.authorize_url, query

    def token_request(self, credential: Credential, form: dict[str, str]) -> TokenRequest:
        fields, headers = credential.fields, {}
        form = fields.token_parameters | form
        if fields.client_secret and fields.client_auth == "basic":
            # Each half is form-encoded first (RFC 6749, section 2.3.1).
            pair = ":".join(quote(half, safe="") for half in (fields.client_id, fields.client_secret))
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        else:
            form["client_id"] = fields.client_id
            form |= {"client_secret": fields.client_secret} if fields.client_secret else {}
        return TokenRequest(parse_url(fields.token_url).host or "", fields.token_url, form, headers)


def _scope(fields: OAuth2Fields) -> dict[str, str]:
    return {"scope": " ".join(fields.scopes)} if fields.scopes else {}
