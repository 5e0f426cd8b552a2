"""The items of one collection in one environment. Steps, the API and the console all go through this."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Length

from fluxo import decoding, jsontext
from fluxo.core.credentials import vault
from fluxo.db.keys import digest
from fluxo.masking import Masker
from fluxo.schema.problems import Problem, Refused
from runs.collections import locks
from runs.collections.models import END_OF_TEXT, Item
from runs.collections.section import KnownCollection

MAX_KEY_LENGTH = 500
MAX_VALUE_SIZE = 1024**2
_CHANGING = ["sort_key", "value", "sealed", "updated_at", "expires_at"]
_PAGE_SIZE = 10 * 1024**2
_AFTER_ALL = END_OF_TEXT * 18  # sorts after the id of any masked key


@dataclass(frozen=True)
class Content:
    """An item as it was put, with the secrets that were masked in it."""

    key: str
    value: Any
    secrets: list[str]


def content_of(item: Item) -> Content:
    return Content(**vault.unseal(item.sealed)) if item.sealed else Content(item.shown_key, item.value, [])


def unexpired(now: datetime) -> Q:
    return Q(expires_at=None) | Q(expires_at__gt=now)


def page(rows: QuerySet[Item], limit: int) -> tuple[list[Item], str | None]:
    """Return the first items, within a size, and if there are more, the last one's `sort_key` in hex."""
    sizes = list(rows.values_list("pk", Length("value"))[: limit + 1])
    totals = accumulate(size or 0 for _, size in sizes[:limit])
    wanted = [pk for (pk, _), total in zip(sizes, totals, strict=False) if total <= _PAGE_SIZE]
    items = list(rows.filter(pk__in=wanted))
    return items, bytes(items[-1].sort_key).hex() if items and len(sizes) > len(wanted) else None


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _checked(key: str, value: Any) -> Any:
    """Return the value as it will read back."""
    if not key:
        raise Refused(Problem(("key",), "A key cannot be empty."))
    if len(key) > MAX_KEY_LENGTH:
        raise Refused(Problem(("key",), f"The key is longer than the limit of {MAX_KEY_LENGTH} characters."))
    if len(encoded := jsontext.encode(value)) > MAX_VALUE_SIZE:
        raise Refused(Problem(("value",), "The value is larger than the limit of 1 MB."))
    if decoding.is_too_deep(value := jsontext.loads(encoded)):
        raise Refused(Problem(("value",), decoding.TOO_DEEP))
    return value


@dataclass(frozen=True)
class Store:
    collection: KnownCollection
    environment: str
    now: datetime

    def id_of(self, key: str) -> UUID:
        return digest(self.collection.pk, self.environment, key)

    def _get(self, item_id: UUID) -> Item | None:
        return Item.objects.filter(unexpired(self.now), pk=item_id).first()

    def get(self, key: str) -> Item | None:
        return self._get(self.id_of(key))

    def listed(self, prefix: str = "", after: bytes = b"") -> QuerySet[Item]:
        """Return the items in the order of their keys. `after` is the `sort_key` of the last one seen."""
        rows = Item.objects.filter(collection=self.collection.pk, environment=self.environment)
        rows = rows.filter(
            sort_key__range=(_encoded(prefix), _encoded(prefix) + _AFTER_ALL), sort_key__gt=after
        )
        return rows.filter(unexpired(self.now)).order_by("sort_key")

    def position_of(self, key: str) -> bytes:
        """Return the `sort_key` for this key, which for a masked one only its item knows."""
        stored = key and Item.objects.filter(pk=self.id_of(key)).values_list("sort_key", flat=True).first()
        return bytes(stored or _encoded(key))

    def put(self, item: Item, *, only_new: bool = False) -> Item | None:
        """Store a draft, and return the item that was there. Of simultaneous callers, one finds none."""
        with transaction.atomic(savepoint=False):
            locks.lock(item.pk)
            before = self._get(item.pk)
            if not (only_new and before):
                Item.objects.bulk_create(
                    [item], update_conflicts=True, update_fields=_CHANGING, unique_fields=["id"]
                )
        return before

    def draft(self, key: str, value: Any, mask: Masker, expires_after: timedelta | None = None) -> Item:
        """Check, mask and encrypt an item, which needs no transaction. Raises `Refused`."""
        value, lifetime = _checked(key, value), expires_after or self.collection.spec.expires_after
        item = Item(
            id=self.id_of(key),
            collection_id=self.collection.pk,
            environment=self.environment,
            sort_key=_encoded(key),
            value=value,
            updated_at=self.now,
            expires_at=self.now + lifetime if lifetime else None,
        )
        if secrets := mask.found_in([key, value]):
            item.sealed, item.value = vault.seal(vars(Content(key, value, sorted(secrets)))), mask(value)
            if (masked := mask(key)) != key:
                item.sort_key = _encoded(masked[:MAX_KEY_LENGTH]) + END_OF_TEXT + item.id.bytes
        return item

    def delete(self, key: str) -> Item | None:
        """Return the item that was there. Of simultaneous callers, one finds it."""
        with transaction.atomic(savepoint=False):
            locks.lock(item_id := self.id_of(key))
            if item := self._get(item_id):
                Item.objects.filter(pk=item_id).delete()
        return item
