"""Decides pending events. A batch is locked, decided and removed in one transaction, so exactly once.

Channels take turns. Any number of workers may share a queue: each skips the rows that another has locked,
and leaves alone every later event of those contacts.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import chain
from typing import cast

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from fluxo import db
from fluxo.core.definitions import cache
from fluxo.db.isolation import isolate
from fluxo.schema.problems import Refused
from fluxo.work import base
from fluxo.work.batches import BatchWork
from triggers.contacts import dead_letters
from triggers.contacts.channels import channel_by_key
from triggers.contacts.models import IMPORT_QUEUE, QUEUES, Pending, PendingRow
from triggers.contacts.rules import gate, prefilter
from triggers.contacts.rules.reactive import Reactive
from triggers.contacts.tables import Among
from triggers.models import Cause, Verdict
from triggers.pipeline import Firing, Incoming, Plan, fire, plan_of
from triggers.spec.kinds import kinds

Read = list[tuple[PendingRow, Incoming]]


class PendingEvents(BatchWork):
    task, group, payloads, max_rows = "fluxo.evaluate", "channel", ("item", "snapshot"), 5000

    def rows(self) -> QuerySet[Pending]:
        waiting = Pending.objects.filter(queue=self.queue).order_by("channel_id", "pk")
        return waiting if settings.ENABLE_TRIGGER_EVALUATION else waiting.none()

    def write(self, keys: Sequence[int], group: int) -> int:
        # The keys were read first, so no event meets rules that are older than itself.
        cache.refresh()
        channel = channel_by_key(group)
        rules = gate.rules_of(channel) if channel else {}  # may ask Redis, so outside the transaction
        with transaction.atomic():
            rows = _lock_in_order(self.rows().filter(channel=group), keys)
            _fire(_firings(_readable(rows), rules))
            Pending.objects.filter(Among([row.pk for row in rows])).delete()
        return len(rows)

    def set_aside(self, key: int, error: Exception) -> None:
        refusal = Refused(f"Deciding it ran into {type(error).__name__}; the worker's log has more.")
        with transaction.atomic():
            row = self.rows().filter(pk=key)
            dead_letters.set_aside([(each, refusal) for each in row.select_for_update()])
            row.delete()


for _queue in (IMPORT_QUEUE, *QUEUES.values()):
    base.register(PendingEvents(_queue))


def _lock_in_order(waiting: QuerySet[Pending], keys: Sequence[int]) -> list[PendingRow]:
    """The rows with these keys, but for those whose contact has an earlier one in another worker's hands."""
    locked = waiting.filter(Among(keys)).select_for_update(skip_locked=True)
    rows = list(map(PendingRow._make, locked.values_list(*PendingRow._fields)))
    if not rows or not db.is_postgres():
        return rows
    others = waiting.filter(pk__lt=rows[-1].pk).exclude(Among([row.pk for row in rows]))
    blocked_from: dict[int, int] = {}
    for pk, contact in others.values_list("pk", "contact"):
        blocked_from.setdefault(contact, pk)
    return [row for row in rows if row.pk <= blocked_from.get(row.contact_id, row.pk)]


def _readable(rows: Sequence[PendingRow]) -> Read:
    read, malformed = [], []
    for row in rows:
        try:
            read.append((row, dead_letters.read(row)))
        except Refused as refusal:
            malformed.append((row, refusal))
    dead_letters.set_aside(malformed)
    return read


class _OfOneKind:
    """The events of one kind in a batch, grouped so that each rule looks at few of them."""

    def __init__(self, kind: str, read: Read) -> None:
        self._keys = [row.pk for row, _ in read if row.kind == kind]
        self.events = [event for row, event in read if row.kind == kind]
        self._alike: dict[Hashable, list[int]] = defaultdict(list)
        likeness = cast(Reactive, kinds[kind]).likeness
        for position, event in enumerate(self.events):
            self._alike[likeness(event.item)].append(position)

    def relevant(self, plan: Plan, after: int) -> list[int]:
        """Return the positions of those that the rule is for, and that came after it was switched on."""
        fitting = (
            each for each in self._alike.values() if not plan.kind.mismatch(plan, self.events[each[0]])
        )
        positions = sorted(chain.from_iterable(fitting))
        return positions[bisect_right(positions, after, key=self._keys.__getitem__) :]


def _firings(read: Read, rules: dict[str, list[gate.Listed]]) -> list[Firing]:
    firings, linked, prefiltered = [], [], {}
    in_batch = bool(read) and read[0][0].queue == IMPORT_QUEUE
    for kind in sorted({row.kind for row, _ in read} & rules.keys()):
        own = _OfOneKind(kind, read)
        cheaply = prefilter.Prefilter(own.events)
        for pk, after in rules[kind]:
            relevant = own.relevant(plan := plan_of(pk), after)
            kept = cheaply.kept(plan, relevant) if in_batch else [own.events[at] for at in relevant]
            prefiltered[pk] = len(relevant) - len(kept)
            if plan.cancels or plan.spec.cancel_on:
                linked += [_firing(plan, [event], in_batch) for event in kept]
                kept = []
            if kept or prefiltered[pk]:
                firings.append(_firing(plan, kept, in_batch, prefiltered[pk]))
    prefilter.count_prefiltered(prefiltered)
    # Rules that cancel each other's runs must see events in the order in which they happened.
    position = {id(event): row.pk for row, event in read}
    return firings + sorted(linked, key=lambda each: (position[id(each.events[0])], not each.plan.cancels))


def _firing(plan: Plan, events: Sequence[Incoming], in_batch: bool, prefiltered: int = 0) -> Firing:
    trigger_run = plan.new_trigger_run(
        Cause.CHANGE, {"channel": plan.channel, "events": len(events) + prefiltered}
    )
    if in_batch:
        trigger_run.quiet = not events
        trigger_run.note(
            f"Changes from an import: {len(events) + prefiltered}. Those that did not match are only counted."
        )
    return Firing(plan, trigger_run, events, keeps_non_matches=not in_batch)


def _fire(firings: list[Firing]) -> None:
    """An event that Fluxo cannot decide gets the verdict `error`, so that it does not block its queue."""
    isolate(firings, fire, _fire_apart)


def _fire_apart(firing: Firing, error: Exception) -> None:
    def fail(event: Incoming, error: Exception) -> None:
        reason = "Not started: Fluxo ran into an internal error; the worker's log has more."
        fire([_firing(firing.plan, [replace(event, verdict=Verdict.ERROR, reason=reason)], False)])

    isolate(
        firing.events, lambda some: fire([_firing(firing.plan, some, not firing.keeps_non_matches)]), fail
    )
