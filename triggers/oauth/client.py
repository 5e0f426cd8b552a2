"""Requests to a provider's API, with a token."""

from collections.abc import Container, Mapping
from typing import Any
from urllib.parse import quote, urlencode

from fluxo import jsontext, outbound
from fluxo.core.credentials import rates
from fluxo.core.credentials.types import Credential
from fluxo.outbound import Response
from triggers.oauth import endpoints, tokens
from triggers.oauth.provider import provider_of
from triggers.oauth.responses import error_in, quoted, transient_failure
from triggers.polling.source import PollFailed, Reconnect

_MAX_SIZE = 32 * 1024**2
_SECONDS = 120
_LACKS_SCOPE = "insufficientPermissions"


class Client:
    def __init__(
        self,
        credential: Credential,
        service: str,
        *,
        headers: Mapping[str, str] | None = None,
        token: str = "",
    ) -> None:
        """Set up a client. `headers` go with every request, and `token` is for a consent that is not stored yet."""
        self.credential, self.service, self.provider = credential, service, provider_of(credential)
        self._headers, self._token = dict(headers or {}), token

    def request(
        self,
        method: str,
        url: str,
        *,
        query: Mapping[str, Any] | None = None,  # None is left out, and a list repeats its name
        json: Any = None,
        headers: Mapping[str, str] | None = None,
        expect: Container[int] = (),
        max_size: int = _MAX_SIZE,
    ) -> Response:
        """Return a response whose status is 2xx or in `expect`. A throttle or a refused token raises even so."""
        target = self._target(url, query or {})
        body = None if json is None else jsontext.encode(json)
        sent = (
            self._headers
            | ({} if body is None else {"Content-Type": "application/json"})
            | dict(headers or {})
        )
        for _ in range(2):  # a token can be withdrawn before its time
            token = self._token or self.provider.access_token(self.credential, self.service)
            sent["Authorization"] = f"Bearer {token}"
            rates.wait_for_turn(self.credential)
            response = outbound.request(
                method, target, headers=sent, body=body, timeout=_SECONDS, max_size=max_size
            )
            if not _refuses_token(response):
                break
            tokens.forget(self.credential, token)
        else:
            raise Reconnect(f"{self.provider.company} does not accept this access: {quoted(response)}")
        if response.ok or (
            response.status in expect and not transient_failure(self.provider.company, response)
        ):
            return response
        raise self.failure(response)

    def json(self, method: str, url: str, **options: Any) -> dict[str, Any]:
        return self.data_in(self.request(method, url, **options))

    def data_in(self, response: Response) -> dict[str, Any]:
        if not isinstance(data := response.json(), dict):
            raise PollFailed(f"{self.provider.company} answered with something other than JSON.")
        return data

    def failure(self, response: Response) -> PollFailed:
        if failure := transient_failure(self.provider.company, response):
            return failure
        if response.status == 403:  # permissions that an admin grants now are only in a new token
            tokens.forget(self.credential)
        return PollFailed(f"{self.provider.company} answered {quoted(response)}", transient=False)

    def _target(self, url: str, query: Mapping[str, Any]) -> str:
        # Some URLs come from responses, such as Graph's links to the next page.
        host = endpoints.host_of(url)
        if not url.startswith("https://") or host not in self.provider.api_hosts:
            raise PollFailed(f"A token for {self.provider.company} is not sent to {host}.", transient=False)
        endpoints.require_host(self.credential, host)
        given = {name: _word(value) for name, value in query.items() if value is not None}
        return endpoints.routed(f"{url}?{urlencode(given, doseq=True, quote_via=quote)}" if given else url)


def _word(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _refuses_token(response: Response) -> bool:
    return response.status == 401 or (response.status == 403 and error_in(response)[0] == _LACKS_SCOPE)
