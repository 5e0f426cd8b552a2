"""The cookies of one request and its redirects."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime

from django.utils import timezone

from fluxo.outbound.errors import OutboundError


def with_received(cookies: Mapping[str, str], set_cookie: Iterable[str]) -> dict[str, str]:
    """Return the cookies as these Set-Cookie headers leave them."""
    kept = dict(cookies)
    for header in set_cookie:
        pair, *attributes = header.encode("latin-1").decode(errors="replace").split(";")
        name, equals, value = map(str.strip, pair.partition("="))
        if _has_expired(attributes):
            kept.pop(name, None)
        elif name and equals:
            kept[name] = value
    return kept


def _has_expired(attributes: list[str]) -> bool:
    given = {name.strip().lower(): value for name, _, value in (each.partition("=") for each in attributes)}
    with suppress(KeyError, ValueError):
        return int(given["max-age"]) <= 0
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(given["expires"]).replace(tzinfo=UTC) < timezone.now()
    return False


def as_header(cookies: Mapping[str, str]) -> str:
    """Return the Cookie header for these cookies."""
    for name, value in cookies.items():
        if re.search("[;=]", name) or ";" in value:
            raise OutboundError(f"The cookie {name!r} has a forbidden character.", transient=False)
    return "; ".join(f"{name}={value}" for name, value in cookies.items())
