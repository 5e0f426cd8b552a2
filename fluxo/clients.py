"""Who is calling, when the call came through the operator's own proxies."""

from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest


def client_ip(request: HttpRequest) -> str | None:
    """Read `X-Forwarded-For` from its end, as far as trusted proxies wrote it. Anyone can write the rest."""
    client = None
    for hop in [
        request.META.get("REMOTE_ADDR", ""),
        *request.headers.get("X-Forwarded-For", "").split(",")[::-1],
    ]:
        try:
            address = ip_address(_without_port(hop.strip()))
        except ValueError:
            break
        client = getattr(address, "ipv4_mapped", None) or address
        if not any(client in network for network in settings.FLUXO_TRUSTED_PROXIES):
            break
    return str(client) if client else None


def _without_port(hop: str) -> str:
    if hop.startswith("["):
        return hop[1:].partition("]")[0]
    return hop.partition(":")[0] if hop.count(":") == 1 else hop
