"""Which rules a channel has. Kept in this process and in Redis, under the counter of definitions."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from django.conf import settings
from django.core.cache import caches
from redis import RedisError

from fluxo.core.definitions import cache
from triggers.contacts.channels import KnownChannel
from triggers.contacts.models import Source
from triggers.models import Trigger

T = TypeVar("T")
_SHARED_SECONDS = 60
# A rule's id, and the last pending event from before it was on.
Listed = tuple[int, int]


def rules_of(channel: KnownChannel) -> dict[str, list[Listed]]:
    """Return the enabled rules by kind. A kind that the gate does not name is skipped without reading its rules."""

    def gate() -> list[str]:
        return sorted({kind for kind, *_ in _enabled(channel, Source.values)})

    def rules(kind: str) -> list[Listed]:
        return _kept(
            f"rules:{channel.pk}:{kind}",
            lambda: [(pk, (data or {}).get("after", 0)) for _, pk, data in _enabled(channel, [kind])],
        )

    open_for = _kept(f"gate:{channel.pk}", gate) if settings.ENABLE_TRIGGER_SOURCE_TYPE_CACHE else gate()
    return {kind: rules(kind) for kind in open_for}


def _enabled(channel: KnownChannel, kinds: list[str]) -> list[tuple[str, int, Any]]:
    rows = Trigger.objects.filter(organization=channel.organization_id, kind__in=kinds, enabled=True)
    return [
        (kind, pk, data)
        for kind, pk, data, definition in rows.order_by("pk").values_list(
            "kind", "pk", "state__data", "definition"
        )
        if definition["with"]["channel"] == channel.slug
    ]


def _kept(name: str, load: Callable[[], T]) -> T:
    def through_redis() -> T:
        key, value = f"{cache.version()}:{name}", None
        with suppress(RedisError):
            value = caches["fast"].get(key)
        if value is None:
            value = load()
            with suppress(RedisError):
                caches["fast"].set(key, value, _SHARED_SECONDS)
        return value

    return cache.cached(name, through_redis if settings.REDIS_URL else load)
