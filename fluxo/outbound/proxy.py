"""Which requests go through the operator's proxy, and the address check for those that do."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import unquote

from django.conf import settings
from urllib3.util import Url, make_headers, parse_url

from fluxo.outbound import addresses
from fluxo.outbound.errors import OutboundError


def serves(host: str) -> bool:
    return bool(settings.FLUXO_PROXY_URL) and not _is_listed(host, settings.FLUXO_NO_PROXY)


def for_target(target: Url) -> str | None:
    """Returns the proxy's URL, or None if the request goes direct. Raises if the target is not allowed."""
    host = (target.host or "").strip("[]")
    if not serves(host):
        return None
    try:
        found = addresses.resolve(host, target.port or 0)
    except OutboundError as error:
        if not _is_listed(host, settings.FLUXO_PROXY_RESOLVES):
            raise OutboundError(
                f"{error} If only the proxy can look it up, the operator can list it in FLUXO_PROXY_RESOLVES.",
                transient=True,
            ) from None
        found = []
    # The proxy may pick any of the addresses, so all of them must be allowed.
    if refused := [ip for ip in found if not addresses.is_allowed(ip)]:
        raise addresses.private(host, refused[0])
    return str(settings.FLUXO_PROXY_URL)


def without_password(url: str) -> str:
    return parse_url(url)._replace(auth=None).url


def authorization(url: str) -> dict[str, str]:
    auth = parse_url(url).auth
    return make_headers(proxy_basic_auth=unquote(auth, "latin-1")) if auth else {}


def _is_listed(host: str, entries: list[str]) -> bool:
    return any(_covers(entry.lower(), host.lower().rstrip(".")) for entry in entries)


def _covers(entry: str, host: str) -> bool:
    """An entry is `*`, a network, or a domain, which covers the names below it too."""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    domain = entry.lstrip("*.")
    return entry == "*" or host == domain or host.endswith(f".{domain}")
