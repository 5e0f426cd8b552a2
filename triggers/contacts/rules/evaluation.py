"""Decides pending events. A batch is locked, decided and removed in one transaction, so exactly once.

Channels take turns. Any number of workers may share a queue: each skips the rows that another has locked,
and leaves alone every later event of those contacts.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

from django.conf import settings
from django.db import transaction
from django.db.models import Max, QuerySet

from fluxo import db
from fluxo.core.definitions import cache
from fluxo.schema.problems import Refused
from fluxo.work import queues
from triggers.contacts import dead_letters
from triggers.contacts.channels import channel_by_key
from triggers.contacts.models import IMPORT_QUEUE, QUEUES, Pending
from triggers.contacts.reading import BATCH
from triggers.contacts.rules import gate, prefilter
from triggers.models import Cause, Verdict
from triggers.pipeline import Firing, Incoming, Plan, fire, plan_of

logger = logging.getLogger(__name__)

Read = list[tuple[Pending, Incoming]]


class PendingDrain(queues.Drain):
    def turn(self) -> bool:
        if not settings.ENABLE_TRIGGER_EVALUATION:
            return False
        waiting = Pending.objects.filter(queue=self.lane.queue)
        worked, last = False, -1
        while found := waiting.filter(channel__gt=last).order_by("channel_id").values_list("channel")[:1]:
            (last,) = found[0]
            try:
                worked |= _decide_batch(waiting.filter(channel=last), last)
            except db.UNAVAILABLE:
                raise
            except Exception:
                logger.exception("The pending events of a channel could not be decided")
        return worked


for _queue in (IMPORT_QUEUE, *QUEUES.values()):
    queues.drains[_queue].append(PendingDrain)


def _decide_batch(waiting: QuerySet[Pending], channel_key: int) -> bool:
    # In this order, no event meets rules that are older than itself, and Redis is asked outside the transaction.
    newest = Pending.objects.aggregate(last=Max("pk"))["last"] or 0
    cache.refresh()
    channel = channel_by_key(channel_key)
    rules = gate.rules_of(channel) if channel else {}
    with transaction.atomic():
        rows = _claim(waiting.filter(pk__lte=newest))
        read = _readable(rows)
        _fire(_firings(read, rules))
        Pending.objects.filter(pk__in=[row.pk for row in rows]).delete()
    return bool(rows)


def _claim(waiting: QuerySet[Pending]) -> list[Pending]:
    ordered = waiting.order_by("channel_id", "pk")
    rows = list(ordered.select_for_update(skip_locked=True)[:BATCH])
    if not rows or not db.is_postgres():
        return rows
    own, blocked_from = {row.pk for row in rows}, dict[int, int]()
    for pk, contact in ordered.filter(pk__lt=rows[-1].pk).values_list("pk", "contact"):
        if pk not in own:
            blocked_from.setdefault(contact, pk)
    return [row for row in rows if row.pk <= blocked_from.get(row.contact_id, row.pk)]


def _readable(rows: Sequence[Pending]) -> Read:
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
        for pk, after in rules[kind]:
            plan = plan_of(pk)
            own = [event for row, event in read if row.kind == kind and row.pk > after]
            relevant = [event for event in own if not plan.kind.mismatch(plan, event)]
            kept = prefilter.prefilter(plan, relevant) if in_batch else relevant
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
    if _tried(firings):
        return
    for whole in firings:
        for event in whole.events:
            if not _tried([_firing(whole.plan, [event], not whole.keeps_non_matches)]):
                reason = "Not started: Fluxo ran into an internal error; the worker's log has more."
                fire([_firing(whole.plan, [replace(event, verdict=Verdict.ERROR, reason=reason)], False)])


def _tried(firings: list[Firing]) -> bool:
    try:
        fire(firings)
    except db.UNAVAILABLE:
        raise
    except Exception:
        logger.exception("Deciding for %s rules failed", len(firings))
        return False
    return True
