"""Keeps triggers and steps away from the operator's own network."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from django.conf import settings

from fluxo.outbound.deadlines import Deadline
from fluxo.outbound.errors import OutboundError

_NAT64 = ip_network("64:ff9b::/96")


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Return the IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address.ipv4_mapped or address.sixtofour or address


def is_allowed(ip: str) -> bool:
    address = _unwrapped(ip_address(ip))
    if any(address in network for network in settings.FLUXO_ALLOW_NETWORKS):
        return True
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or site_local)


def resolve(host: str, port: int) -> list[str]:
    try:
        return [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    except (OSError, ValueError, OverflowError):
        raise OutboundError(f"The host {host} was not found.", transient=True) from None


def private(host: str, ip: str) -> OutboundError:
    return OutboundError(
        f"{host} is a private address ({ip}). The operator can allow it in FLUXO_ALLOW_NETWORKS.",
        transient=False,
    )


def allowed(host: str, port: int) -> list[str]:
    """Return the host's addresses that may be reached, of which there is at least one."""
    found = resolve(host, port)
    if not (ips := [ip for ip in found if is_allowed(ip)]):
        raise private(host, found[0])
    return ips


def connect(host: str, port: int, timeout: float) -> socket.socket:
    """Connect to an address that was checked, not to a name that could resolve differently a second time."""
    return connect_unchecked(host, allowed(host, port), port, timeout)


def connect_unchecked(host: str, ips: list[str], port: int, timeout: float) -> socket.socket:
    """Connect to the first of these addresses that accepts. Messages call the other side `host`."""
    deadline, reason = Deadline.current(), "timed out"
    for ip in ips:
        if deadline and deadline.passed:
            break
        try:
            connection = socket.create_connection(
                (ip, port), min(timeout, deadline.remaining if deadline else timeout)
            )
        except OSError as error:
            reason = error.strerror or "timed out"
            continue
        connection.settimeout(timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if deadline:
            deadline.watch(connection)
        return connection
    raise OutboundError(f"Could not connect to {host}:{port}: {reason}.", transient=True)
