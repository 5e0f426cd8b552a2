"""Decides pending events. A batch is locked, decided and removed in one transaction, so exactly once.

Channels take turns. Any number of workers may share a queue: each skips the rows that another has locked,
and leaves alone every later event of those contacts.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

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
from triggers.contacts.rules.candidates import Candidates, firing_of
from triggers.models import Verdict
from triggers.pipeline import Firing, Incoming, fire, plan_of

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
            Pending.objects.filter(pk__among=[row.pk for row in rows]).delete()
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
    locked = waiting.filter(pk__among=keys).select_for_update(skip_locked=True)
    rows = list(map(PendingRow._make, locked.values_list(*PendingRow._fields)))
    if not rows or not db.is_postgres():
        return rows
    others = waiting.filter(pk__lt=rows[-1].pk).exclude(pk__among=[row.pk for row in rows])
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


def _firings(read: Read, rules: dict[str, list[gate.Listed]]) -> list[Firing]:
    firings, linked, prefiltered = [], [], {}
    in_batch = bool(read) and read[0][0].queue == IMPORT_QUEUE
    for kind in sorted({row.kind for row, _ in read} & rules.keys()):
        keys = [row.pk for row, _ in read if row.kind == kind]
        events = [event for row, event in read if row.kind == kind]
        candidates, cheaply = Candidates(kind, events), prefilter.Prefilter(events)
        for pk, after in rules[kind]:
            relevant = candidates.relevant(plan := plan_of(pk))
            relevant = relevant[bisect_right(relevant, after, key=keys.__getitem__) :]
            kept = [events[at] for at in (cheaply.undecided(plan, relevant) if in_batch else relevant)]
            prefiltered[pk] = len(relevant) - len(kept)
            if plan.cancels or plan.spec.cancel_on:
                linked += [firing_of(plan, [event], in_batch) for event in kept]
                kept = []
            if kept or prefiltered[pk]:
                firings.append(firing_of(plan, kept, in_batch, prefiltered[pk]))
    prefilter.count_prefiltered(prefiltered)
    # Rules that cancel each other's runs must see events in the order in which they happened.
    position = {id(event): row.pk for row, event in read}
    return firings + sorted(linked, key=lambda each: (position[id(each.events[0])], not each.plan.cancels))


def _fire(firings: list[Firing]) -> None:
    """An event that Fluxo cannot decide gets the verdict `error`, so that it does not block its queue."""
    isolate(firings, fire, _fire_apart)


def _fire_apart(firing: Firing, error: Exception) -> None:
    def fail(event: Incoming, error: Exception) -> None:
        reason = "Not started: Fluxo ran into an internal error; the worker's log has more."
        fire([firing_of(firing.plan, [replace(event, verdict=Verdict.ERROR, reason=reason)], False)])

    isolate(
        firing.events, lambda some: fire([firing_of(firing.plan, some, not firing.keeps_non_matches)]), fail
    )
