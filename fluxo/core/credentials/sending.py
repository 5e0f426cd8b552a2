"""How a credential goes with an HTTP request, for steps and triggers alike."""

import base64
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from fluxo.core.credentials.types import Credential, CredentialType, credential_types
from fluxo.core.credentials.vault import CredentialError
from fluxo.outbound import Response, host_matches
from fluxo.outbound.http import parse_url

HTTP_TYPES = ("secret", "basic", "oauth2", "google", "microsoft", "dropbox")


class TokenType(CredentialType):
    """A type of credential that is sent as an access token, which it has to get first."""

    default_hosts: tuple[str, ...] = ()  # where it may go without `hosts`; empty is anywhere

    def access_token(self, credential: Credential) -> str:
        raise NotImplementedError

    def token_refused(self, credential: Credential, token: str) -> None:
        """Learn that an API responded to this token with 401."""
        raise NotImplementedError

    def routed(self, url: str) -> str:
        """Tell where a request for this URL is really sent."""
        return url


class Authorized(NamedTuple):
    url: str
    headers: dict[str, str]
    secret: str  # as it is in the headers, for masking
    # The repeat after a 401 takes no turn of a `rate`: if it could be postponed, a lasting 401 would never fail.
    is_repeat: bool = False


def http_types() -> tuple[str, ...]:
    """Name the types that `send` takes, as credentials are stored when a package has taken one of the names."""
    return tuple(map(credential_types.own_name, HTTP_TYPES))


def default_hosts(type_name: str) -> list[str]:
    kind = credential_types.get(type_name)
    return list(kind.default_hosts) if isinstance(kind, TokenType) else []


def hosts_of(credential: Credential) -> list[str]:
    """List where the credential may go. Empty is anywhere."""
    return credential.hosts or default_hosts(credential.type)


def check_host(credential: Credential, url: str) -> None:
    target, hosts = parse_url(url), hosts_of(credential)
    if hosts and not host_matches(target.host or "", hosts):
        allowed = ", ".join(hosts)
        raise CredentialError(
            f'The credential "{credential.slug}" may go to {allowed} only, not to {target.host}.'
        )
    if target.scheme != "https" and host_matches(target.host or "", default_hosts(credential.type)):
        raise CredentialError(f'The credential "{credential.slug}" goes to {target.host} over https only.')


def send(
    credential: Credential, url: str, request: Callable[[Authorized], Response], header: str | None = None
) -> Response:
    """Call `request` with the credential's headers, and after a 401 once more with a new access token.

    With `header`, a secret or a token goes bare in that header instead of as Bearer.
    """
    check_host(credential, url)
    kind = credential_types[credential.type]
    if not isinstance(kind, TokenType):
        return request(_fixed(credential, url, header))
    target, token = kind.routed(url), kind.access_token(credential)
    response = request(_bearer(target, token, header))
    if response.status == 401:
        kind.token_refused(credential, token)
        response = request(_bearer(target, kind.access_token(credential), header)._replace(is_repeat=True))
    return response if target == url else replace(response, url=url)


def _fixed(credential: Credential, url: str, header: str | None) -> Authorized:
    fields = credential.fields
    if credential.type != "basic":
        return _bearer(url, fields.value, header)
    pair = base64.b64encode(f"{fields.username}:{fields.password}".encode()).decode()
    return Authorized(url, {"Authorization": f"Basic {pair}"}, pair)


def _bearer(url: str, secret: str, header: str | None) -> Authorized:
    return Authorized(url, {header: secret} if header else {"Authorization": f"Bearer {secret}"}, secret)
