"""How workers share rows, whatever the kind of work.

A claim reads keys, never payloads. Groups, such as triggers, take turns, and within a group the oldest row
goes first. Rows that another worker has locked are skipped. Short work is done in the transaction that
locks its rows (`batches`); work that waits for the network gets a lease (`leases`).
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

from django.db import transaction
from django.db.models import F, Func, IntegerField, QuerySet, Value
from django.db.models.functions import Coalesce

from fluxo import db
from fluxo.db.payloads import HasPayloads, Payload

BATCH_BYTES = 4 * 1024**2


class Turns:
    """Picks rows so that one group's backlog delays no other group."""

    def __init__(self, group: str) -> None:
        self.group = group
        self._last: int | None = None

    def pick(self, rows: QuerySet[Any], limit: int, room: Callable[[int], int]) -> dict[Any, int]:
        """Up to `limit` keys, each with its group; at most `room(group)` of one. `rows` are ordered by group."""
        picked: dict[Any, int] = {}
        taken: Counter[int] = Counter()
        after, up_to = f"{self.group}__gt", f"{self.group}__lte"
        rows = rows.values_list("pk", self.group)
        parts = [rows.filter(**{side: self._last}) for side in (after, up_to)] if self._last else [rows]
        for part in parts:
            while (wanted := limit - len(picked)) > 0:
                page = list(part[:wanted])
                for key, group in page:
                    if taken[group] < room(group):
                        picked[key], self._last = group, group
                        taken[group] += 1
                if len(page) < wanted:
                    break
                part = part.filter(**{after: page[-1][1]})  # jumps the rest of that group's backlog
        if len(picked) < limit:  # only a full batch leaves groups waiting for their turn
            self._last = None
        return picked


def unlocked(rows: QuerySet[Any], limit: int) -> list[Any]:
    """The keys of the first rows that no other worker has locked."""
    with transaction.atomic() if db.is_postgres() else nullcontext():
        return list(rows.select_for_update(skip_locked=True).values_list("pk", flat=True)[:limit])


class _Bytes(Func):
    function = "octet_length"  # PostgreSQL knows it without reading the value
    output_field = IntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="length(CAST(%(expressions)s AS BLOB))", **context)


def within_bytes(rows: QuerySet[Any], keys: Sequence[Any], payloads: Sequence[str]) -> list[Any]:
    """Return as many of the keys as fit in a batch by the size of these columns, and at least one.

    A parent payload counts once, since it is loaded once for all the rows that share it.
    """
    if len(keys) < 2 or not payloads:
        return list(keys)
    columns = [Coalesce(_Bytes(column), 0) for column in payloads]
    parent = F("parent_payload") if issubclass(rows.model, HasPayloads) else Value(None, IntegerField())
    found = rows.filter(pk__in=keys).order_by().values_list("pk", parent, *columns)
    sizes = {key: (parent_key, sum(own)) for key, parent_key, *own in found}
    parents = [sizes[key][0] for key in keys if key in sizes]
    # The first row comes whatever its size, and the rows that share its parent add nothing to that.
    others = set(parents) - {None, *parents[:1]}
    uncounted = (
        dict(Payload.objects.filter(pk__in=others).values_list("pk", _Bytes("data"))) if others else {}
    )
    fitting, total = list[Any](), 0
    for key in keys:
        parent_key, size = sizes.get(key, (None, 0))
        total += size + uncounted.pop(parent_key, 0)
        if fitting and total > BATCH_BYTES:
            break
        fitting.append(key)
    return fitting
