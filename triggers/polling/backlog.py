"""The items that were found and have not fired yet, and how one becomes events."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from fluxo import jsontext
from fluxo.db import bulk
from fluxo.db.keys import digest, new_key
from triggers.models import Verdict
from triggers.pipeline import Incoming, Plan
from triggers.polling.models import Waiting
from triggers.polling.source import Found, Skipped, Source, Unreadable

UNDATED = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = datetime(9000, 1, 1, tzinfo=UTC)


def of(trigger_id: int) -> QuerySet[Waiting]:
    return Waiting.objects.filter(trigger=trigger_id).order_by("poll", "date", "key")


def place_of(row: Waiting) -> int:
    in_its_poll = Q(date__lt=row.date) | Q(date=row.date, key__lte=row.key)
    return of(row.trigger_id).filter(Q(poll__lt=row.poll) | (Q(poll=row.poll) & in_its_poll)).count()


def rows_for(
    trigger_id: int, poll: UUID, source: UUID, items: Sequence[Found], after: datetime = UNDATED
) -> list[Waiting]:
    """Make the backlog's rows for found items. `after` is the date of the item that was listed before them."""
    rows = []
    for found in items:
        after = min(max(found.date, UNDATED), _LATEST) if found.date else after
        data = {name: getattr(found, name) for name in ("id", "item", "ref", "unreadable", "meta")}
        rows.append(
            Waiting(
                key=new_key(),
                trigger_id=trigger_id,
                poll=poll,
                date=after,
                id_key=digest(found.id),
                source=source,
                found=data,
            )
        )
    return rows


def not_waiting(trigger_id: int, source: UUID, items: Sequence[Found]) -> list[Found]:
    rows = of(trigger_id).filter(source=source, id_key__in=[digest(found.id) for found in items])
    waiting = set(rows.values_list("id_key", flat=True))
    return [found for found in items if digest(found.id) not in waiting]


def join(rows: Sequence[Waiting]) -> None:
    bulk.insert(rows)


def found_in(row: Waiting) -> Found:
    return Found(**row.found, date=None if row.date == UNDATED else row.date)


def primed(found: Found, source: UUID) -> Incoming:
    reason = "Not started: it was already there at the first poll."
    return replace(_incoming(found, source), verdict=Verdict.PRIMED, reason=reason)


def needs_loading(plan: Plan, row: Waiting) -> bool:
    found = found_in(row)
    if found.ref is None or found.unreadable:
        return False
    return found.item is None or not plan.kind.mismatch(plan, _incoming(found, row.source))


def event_of(plan: Plan, row: Waiting, source: Source | None) -> Incoming:
    """Return the whole event, loaded if need be. `source` is None if the trigger watches another one by now."""
    found = found_in(row)
    event = _incoming(found, row.source)
    try:
        if found.unreadable:
            raise Unreadable(found.unreadable)
        if needs_loading(plan, row):
            if source is None:
                raise Unreadable("The trigger's source was changed while it waited.")
            event.item = _as_stored(source.load(found))
    except Unreadable as error:
        event = unreadable(event, str(error))
    except Skipped as error:
        event.verdict, event.reason = Verdict.FILTERED, f"Not started: {str(error).rstrip('.')}."
    return event


def unreadable(event: Incoming, why: str) -> Incoming:
    return replace(event, verdict=Verdict.ERROR, reason=f"Not started: it could not be read. {why}")


def _incoming(found: Found, source: UUID) -> Incoming:
    return Incoming(_as_stored(found.item), found.id, source.hex, meta=_as_stored(found.meta))


def _as_stored(value: Any) -> Any:
    """Convert an item to its stored form, so that a live decision sees what a replay or a backtest will."""
    return jsontext.normalise(value)
