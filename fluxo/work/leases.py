"""How workers share rows.

A row is *ready*, or has a `due_at` at which it becomes ready, or is finished. A claim gives it a lease and
sets `due_at` to the lease's end, so a dead worker's rows come back by the rule that ends a wait.
Becoming ready clears the lease, and every write checks it: a worker that lost its lease cannot write.
"""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar
from uuid import UUID, uuid4

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from fluxo.work import wake
from fluxo.work.models import Leased

L = TypeVar("L", bound=Leased)

# Work that took this many workers down with it is given up.
MAX_CLAIMS = 10
_RELEASED_AT_ONCE = 2000


def duration() -> timedelta:
    return timedelta(seconds=settings.FLUXO_LEASE_SECONDS)


def _lease_end() -> datetime:
    return timezone.now() + duration()


class Claimer(Generic[L]):
    """Claims ready rows of one queue. Groups take turns, and within a group the oldest goes first."""

    def __init__(self, model: type[L], queue: str) -> None:
        self.rows: QuerySet[L] = model._default_manager.all()
        self.ready = self.rows.filter(ready=True, queue=queue).order_by("group", "key")
        self._last_group: int | None = None

    def claim(
        self, limit: int, room: Callable[[int], int], only: dict[str, Any] | None = None, **changes: Any
    ) -> list[L]:
        """Up to `limit` rows, and at most `room(group)` of a group. `changes` are written with the lease."""
        ready = self.ready.filter(**only) if only else self.ready
        if limit <= 0:
            return []
        with transaction.atomic():
            claimed = self._pick(ready, limit, room)
            if claimed:
                changes.update(ready=False, lease=uuid4(), due_at=_lease_end())
                self.rows.filter(key__in=[row.key for row in claimed]).update(
                    claims=F("claims") + 1, **changes
                )
        for row in claimed:
            row.__dict__.update(changes, claims=row.claims + 1)
        return claimed

    def _pick(self, ready: QuerySet[L], limit: int, room: Callable[[int], int]) -> list[L]:
        picked: list[L] = []
        start = self._last_group
        parts = [ready] if start is None else [ready.filter(group__gt=start), ready.filter(group__lte=start)]
        for part in parts:
            while len(picked) < limit:
                wanted = limit - len(picked)
                rows = list(part.select_for_update(skip_locked=True)[:wanted])
                taken: dict[int, int] = {}
                for row in rows:
                    if taken.get(row.group, 0) < room(row.group):
                        taken[row.group] = taken.get(row.group, 0) + 1
                        picked.append(row)
                if len(rows) < wanted:
                    break
                part = part.filter(group__gt=rows[-1].group)
        # Only a full batch leaves groups waiting for their turn.
        self._last_group = picked[-1].group if len(picked) >= limit else None
        return picked


def _leased(model: type[L], rows: Iterable[L]) -> QuerySet[L]:
    rows = list(rows)
    return model._default_manager.filter(
        key__in=[row.key for row in rows], lease__in={row.lease for row in rows}
    )


def still_held(model: type[L], rows: Iterable[L]) -> set[tuple[UUID, UUID | None]]:
    """Lock the rows, and return (key, lease) of those that are still this worker's."""
    return set(_leased(model, rows).select_for_update().order_by("key").values_list("key", "lease"))


def renew(model: type[L], rows: Iterable[L]) -> None:
    _leased(model, rows).update(due_at=_lease_end())


def give_back(model: type[L], rows: Iterable[L]) -> None:
    """For a worker that stops: others need not wait for the lease to run out."""
    _leased(model, rows).update(ready=True, lease=None, due_at=None, claims=0)


def release_due(model: type[L]) -> bool:
    """Make ready what is due: waits that ended and leases that ran out."""
    # The order keeps PostgreSQL on the index; for `exists()` it may scan the table in the hope of an early hit.
    due = model._default_manager.filter(due_at__lte=timezone.now()).order_by("due_at")
    if not due.values_list("key").first():
        return False
    with transaction.atomic():
        rows = list(due.select_for_update(skip_locked=True).values_list("key", "queue")[:_RELEASED_AT_ONCE])
        model._default_manager.filter(key__in=[key for key, _ in rows]).update(
            ready=True, lease=None, due_at=None
        )
        wake.wake(*{queue for _, queue in rows})
    return bool(rows)
