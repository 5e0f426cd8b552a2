"""What a source remembers beyond its cursor: a row per key, so that a poll writes only what changed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal
from uuid import UUID

from django.db import connection
from django.db.models import Q, QuerySet

from fluxo import db, jsontext
from fluxo.db.keys import digest
from triggers.models import Trigger
from triggers.polling.models import Stored

_HEAD_BYTES = 1000
_AT_ONCE = 900
_Column = Literal["key", "alt"]
# Through the ORM, this write took most of the time of a first poll.
_UPSERT = f"""
    INSERT INTO {Stored._meta.db_table} (digest, trigger_id, key_head, key_tail, alt_head, alt_tail, value, primed)
    VALUES (%s, %s, %s, %s, %s, %s, %s, %s)
    ON CONFLICT (digest) DO UPDATE SET
        alt_head = excluded.alt_head, alt_tail = excluded.alt_tail, value = excluded.value, primed = excluded.primed
"""


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    value: Any  # JSON data
    alt: str | None = None  # a second key, which entries may share
    primed: bool = False  # it was there at priming


class Store:
    """One trigger's entries. Reads see changes at once; the database gets them with the next page.

    Keys are any text, of any length, compared exactly. The store is emptied when the source changes.
    """

    def __init__(self, trigger_id: int, *, priming: bool = False, empty: bool = False) -> None:
        self._trigger_id, self._priming = trigger_id, priming
        self._rows = Stored.objects.none() if empty else Stored.objects.all()
        self._changes: dict[str, Entry | None] = {}
        self._changed_by_alt: dict[str, set[str]] = {}

    def get(self, key: str) -> Entry | None:
        return self.get_many([key]).get(key)

    def get_many(self, keys: Iterable[str]) -> dict[str, Entry]:
        """Return those of the entries that exist, by key."""
        wanted = set(keys)
        found = {key: entry for key in wanted if (entry := self._changes.get(key))}
        for digests in _chunks([self._digest(key) for key in wanted if key not in self._changes]):
            found |= {entry.key: entry for entry in map(_entry, self._rows.filter(pk__in=digests))}
        db.release()
        return found

    def with_alt(self, *alts: str) -> list[Entry]:
        """Return the entries that have one of these second keys."""
        wanted, own = set(alts), self._rows.filter(trigger=self._trigger_id)
        changed = {key for alt in wanted for key in self._changed_by_alt.get(alt, ())}
        found = [entry for key in changed if (entry := self._changes[key])]
        for heads in _chunks(list({_cut(alt)[0] for alt in wanted})):
            stored = map(_entry, own.filter(alt_head__in=heads))
            found += [entry for entry in stored if entry.key not in self._changes]
        db.release()
        return [entry for entry in found if entry.alt in wanted]

    def scan(self, prefix: str = "", *, by: _Column = "key") -> Iterator[Entry]:
        """Yield the entries whose key, or second key, starts with `prefix`, in no set order and a few at a time.

        Meanwhile you may yield pages, and change or delete entries; one that you add may turn up or not.
        """
        early = [key for key, entry in self._changes.items() if _starts(entry, by, prefix)]
        for keys in _chunks(early):
            yield from (entry for entry in self.get_many(keys).values() if _starts(entry, by, prefix))
        given = set(early)
        for stored in self._scan_rows(prefix, by):
            entry = self._changes.get(stored.key, stored)
            if entry and entry.key not in given and _starts(entry, by, prefix):
                yield entry

    def put(self, key: str, value: Any = None, *, alt: str | None = None, primed: bool | None = None) -> None:
        """Add or replace an entry. `primed` is by default whether the poll is priming."""
        self._changes[key] = Entry(key, value, alt, self._priming if primed is None else primed)
        if alt is not None:
            self._changed_by_alt.setdefault(alt, set()).add(key)

    def delete(self, key: str) -> None:
        self._changes[key] = None

    def write(self) -> None:
        """Store the changes. Only the poller calls this, in its transaction."""
        for digests in _chunks([self._digest(key) for key, entry in self._changes.items() if entry is None]):
            Stored.objects.filter(pk__in=digests).delete()
        if entries := [entry for entry in self._changes.values() if entry]:
            with connection.cursor() as cursor:
                cursor.executemany(_UPSERT, [self._row(entry) for entry in entries])
        self.discard()

    def discard(self) -> None:
        """Forget the changes that no page followed. Only the poller calls this."""
        self._changes, self._changed_by_alt = {}, {}

    def _scan_rows(self, prefix: str, by: _Column) -> Iterator[Entry]:
        head, start = f"{by}_head", _cut(prefix)[0]
        # No UTF-8 text holds the byte FF.
        rows = self._rows.filter(trigger=self._trigger_id, **{f"{head}__lt": start + b"\xff"})
        rest = Q(**{f"{head}__gte": start})
        while True:
            part = list(rows.filter(rest).order_by(head, "digest")[:_AT_ONCE])
            db.release()
            yield from map(_entry, part)
            if len(part) < _AT_ONCE:
                return
            last = bytes(getattr(part[-1], head))
            rest = Q(**{f"{head}__gte": last}) & (Q(**{f"{head}__gt": last}) | Q(digest__gt=part[-1].digest))

    def _digest(self, key: str) -> UUID:
        return digest(self._trigger_id, key)

    def _row(self, entry: Entry) -> tuple[Any, ...]:
        alt = (None, b"") if entry.alt is None else _cut(entry.alt)
        value = None if entry.value is None else jsontext.dumps(entry.value)
        return self._digest(entry.key).hex, self._trigger_id, *_cut(entry.key), *alt, value, entry.primed


def _starts(entry: Entry | None, by: _Column, prefix: str) -> bool:
    text = getattr(entry, by, None)
    return text is not None and text.startswith(prefix)


def owners(triggers: QuerySet[Trigger], keys: list[str]) -> set[int]:
    """Return those of the triggers whose stores may have one of these keys, or second keys."""
    rows, heads = Stored.objects.filter(trigger__in=triggers), [_cut(key)[0] for key in keys]
    found = rows.filter(key_head__in=heads), rows.filter(alt_head__in=heads)
    return {pk for each in found for pk in each.values_list("trigger", flat=True)}


def _cut(key: str) -> tuple[bytes, bytes]:
    whole = key.encode(errors="surrogatepass")
    return whole[:_HEAD_BYTES], whole[_HEAD_BYTES:]


def _joined(head: bytes | memoryview, tail: bytes | memoryview) -> str:
    return (bytes(head) + bytes(tail)).decode(errors="surrogatepass")


def _entry(row: Stored) -> Entry:
    alt = None if row.alt_head is None else _joined(row.alt_head, row.alt_tail)
    return Entry(_joined(row.key_head, row.key_tail), row.value, alt, row.primed)


def _chunks(values: list[Any]) -> Iterator[list[Any]]:
    return (values[start : start + _AT_ONCE] for start in range(0, len(values), _AT_ONCE))
