"""Reads the stored events for a backtest: oldest first, a page at a time, and each by its latest attempt."""

from collections.abc import Iterator
from uuid import UUID

from django.db.models import Count, TextField
from django.db.models.functions import Coalesce

from fluxo.db import payloads, plain
from fluxo.db.compiled import Compiled, Slot
from triggers.insight import attempts
from triggers.insight.prefilter import Prefilter
from triggers.models import Event, Verdict
from triggers.pipeline import Incoming, Plan
from triggers.spec.kinds import Kind

_EVENTS_PER_QUERY = 1000
_UNREAD = ("trace", "reason", "trigger_run", "run", "subject_key", "contact_key")


def _reads_parent(plan: Plan) -> bool:
    """A parent is as large as all its events together, so it is not decoded in vain."""
    paths = (each.path for _, each in plan.references() if each.starts_at("Event"))
    is_named = any(len(path) == 1 or str(path[1]).casefold() == "parent" for path in paths)
    return is_named or type(plan.kind).mismatch is not Kind.mismatch


class StoredEvents:
    def __init__(self, plans: list[Plan], after: UUID | None, prefilter: Prefilter | None) -> None:
        self._events = Event.objects.filter(trigger__in={plan.trigger.pk for plan in plans})
        self._after, self._prefilter = after or UUID(int=0), prefilter
        self._with_parent = any(map(_reads_parent, plans))
        self._parents: dict[UUID | None, payloads.Payload | None] = {}
        counted = self._events.filter(id_key__isnull=False).values("id_key").annotate(count=Count("id_key"))
        self.repeated_ids = set(counted.filter(count__gt=1).values_list("id_key", flat=True))
        self.passed_over = 0  # by the prefilter

    def __iter__(self) -> Iterator[tuple[Event, Incoming]]:
        for first_is_kept in self._pages():
            waiting = self._loaded(list(first_is_kept))
            while waiting:  # so that each item's memory is free again before the next is decoded
                event = waiting.pop()
                incoming = Incoming.of(event, with_parent=self._with_parent)
                if (
                    event.duplicate_of and not first_is_kept[event.key]
                ):  # so the simulation's ledger lacks the id
                    incoming.verdict = Verdict.DUPLICATE
                yield event, incoming

    def _pages(self) -> Iterator[dict[UUID, bool]]:
        """Yield the keys of the events to decide, each with its `first_is_kept`."""
        item = Coalesce("item", "payload__data", output_field=TextField())
        columns = ("id_key", item, "created_at") if self._prefilter else ()
        latest = attempts.only_latest(self._events).filter(key__gt=Slot("after")).order_by("key")
        page, after = Compiled(latest.values_list("key", "first_is_kept", *columns)), self._after
        while rows := page(_EVENTS_PER_QUERY, after=after.hex):
            after, wanted = rows[-1][0], rows
            if prefilter := self._prefilter:
                wanted = [
                    row for row in rows if row[2] in self.repeated_ids or prefilter.may_differ(*row[3:])
                ]
                self.passed_over += len(rows) - len(wanted)
            yield {row[0]: row[1] for row in wanted}

    def _loaded(self, keys: list[UUID]) -> list[Event]:
        """Return the events, newest first. A parent that spans pages is decoded only once."""
        events = sorted(plain.by_key(Event, keys, *_UNREAD), key=lambda event: -event.key.int)
        payloads.preload(events)
        parents = {event.parent_payload_id: event for event in events if event.parent_payload_id}
        self._parents = {key: self._parents.get(key) or each.parent_payload for key, each in parents.items()}
        for event in events if self._with_parent else ():
            event.parent_payload = self._parents.get(event.parent_payload_id)
        return events
