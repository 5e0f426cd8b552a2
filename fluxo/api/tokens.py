from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions
from rest_framework.request import Request

from fluxo.core.models import ApiToken


class TokenAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiToken]:
        scheme, _, text = request.headers.get("Authorization", "").partition(" ")
        tokens = ApiToken.objects.select_related("organization").filter(revoked_at=None)
        if scheme.lower() == "bearer" and (
            token := tokens.filter(digest=ApiToken.digest_of(text.strip())).first()
        ):
            return None, token
        raise exceptions.AuthenticationFailed("Send a valid API token as `Authorization: Bearer <token>`.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class TokenScheme(OpenApiAuthenticationExtension):
    target_class, name = TokenAuthentication, "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
