"""Sends stored events through today's definition again, on purpose.

Asking twice by accident replays once: for ten minutes, and until a definition changes, the ledger holds
that the event was replayed.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from fluxo import jsontext
from fluxo.core import changes
from fluxo.core.models import Change, Job, Organization
from fluxo.db import bulk, payloads
from fluxo.db.keys import digest, new_key
from fluxo.schema.problems import Conflict, Refused
from fluxo.work import jobs, queues
from triggers import search
from triggers.insight import attempts
from triggers.models import Cause, Event, Seen, TriggerRun, Verdict
from triggers.pipeline import Actor, Firing, Incoming, Plan, fire, plan_of
from triggers.pipeline.decisions import FAILURES

ONCE_WITHIN = timedelta(minutes=10)
_CLOCK_SKEW = timedelta(minutes=1)
_BATCH = 500


def _edition(organization_id: int) -> tuple[int | None, UUID]:
    """Return the organization's last change, and the fingerprint of the claims that were made since."""
    edits = Change.objects.filter(organization=organization_id).exclude(section__in=changes.SECTIONS)
    last = edits.aggregate(last=Max("id"))["last"]
    return last, digest("replay", organization_id, last)


def _claimed(organization_id: int) -> QuerySet[Seen, Any]:
    now = timezone.now()
    claims = Seen.objects.filter(forget_at__gt=now, forget_at__lte=now + ONCE_WITHIN + _CLOCK_SKEW)
    return claims.filter(fingerprint=_edition(organization_id)[1]).values("event")


def _claim(trigger_run: TriggerRun, originals: Sequence[UUID]) -> dict[UUID, UUID]:
    """Return the trigger run that replays each original: this one, or one that was asked for just before."""
    now, (edition, fingerprint) = timezone.now(), _edition(trigger_run.organization_id)
    identities = {digest("replay", key, edition): key for key in originals}
    entries = Seen.objects.filter(identity__in=identities)
    entries.filter(forget_at__lte=now).delete()
    rows = [
        Seen(identity, fingerprint, trigger_run.key, key, "", None, now, now + ONCE_WITHIN)
        for identity, key in sorted(identities.items())
    ]
    bulk.insert(rows, skip_existing=True)
    return dict(entries.values_list("event", "trigger_run"))


def _plan(trigger_id: int) -> Plan:
    if (plan := plan_of(trigger_id)).trigger.removed_at:
        raise Conflict("Its trigger was removed.")
    return plan


def again(plan: Plan, events: Sequence[Event]) -> list[Incoming]:
    """Return the events to replay. Refused data is read anew from the call, since its type may have changed."""
    refused = {
        event.trigger_run_id
        for event in events
        if event.verdict == Verdict.REJECTED and plan.kind.sender_retries
    }
    fresh = {key: found for trigger_run in refused for key, found in _reread(plan, trigger_run).items()}
    payloads.preload(events)
    stored = {event.key: [replace(Incoming.of(event), verdict=None, reason="")] for event in events}
    incoming = [replace(each, replay_of=key) for key in stored for each in fresh.get(key, stored[key])]
    present = plan.kind.current_contacts(plan, {each.contact["id"] for each in incoming if each.contact})
    for each in incoming:
        if each.contact and each.contact["id"] not in present:
            each.verdict, each.reason = Verdict.CANCELLED, "Cancelled: the contact no longer exists."
    return incoming


def _reread(plan: Plan, key: UUID) -> dict[UUID, list[Incoming]]:
    originals = list(Event.objects.filter(trigger_run=key).order_by("key").values_list("key", flat=True))
    try:
        fresh = plan.kind.reread(plan, TriggerRun.objects.get(key=key))
    except Refused:  # the stored item is all there is, and the pipeline will say what is wrong with it
        return {}
    if len(originals) == 1:
        return {originals[0]: fresh}
    return (
        {key: [event] for key, event in zip(originals, fresh, strict=True)}
        if len(fresh) == len(originals)
        else {}
    )


@transaction.atomic
def _replay(events: Sequence[Event], actor: Actor) -> tuple[TriggerRun, int]:
    """Replay events of one trigger. Returns the trigger run that has the first, and how many were replayed."""
    plan = _plan(events[0].trigger_id)
    trigger_run = plan.new_trigger_run(Cause.REPLAY, actor=actor)
    claims = _claim(trigger_run, [event.key for event in events])
    if not (own := [event for event in events if claims[event.key] == trigger_run.key]):
        return TriggerRun.objects.get(key=claims[events[0].key]), 0
    trigger_run.received = {"replay_of": [event.key for event in own]}
    trigger_run.note(f"{actor.name} asked for this replay.")
    fire([Firing(plan, trigger_run, again(plan, own))])
    return trigger_run, len(own)


def replay_event(event: Event, actor: Actor) -> Event:
    """Return the new event, or the first of them."""
    original = attempts.original_of(event)
    if event.verdict == Verdict.HELD:
        raise Conflict("This event's run is still held. Start it early, or cancel it first.")
    trigger_run = _replay([original], actor)[0]
    return Event.objects.filter(trigger_run=trigger_run, replay_of=original.key).earliest("key")


@transaction.atomic
def replay_trigger_run(original: TriggerRun, actor: Actor) -> TriggerRun:
    """Replay a trigger run's failed events or, if it was refused before it had any, what it received."""
    events = Event.objects.filter(trigger_run=original).order_by("key")
    if failed := list(events.filter(verdict__in=[*FAILURES, Verdict.INACTIVE])):
        return _replay(failed, actor)[0]
    plan = _plan(original.trigger_id)
    if events.exists():
        raise Conflict("None of its events failed, so there is nothing to retry.")
    fresh = [replace(event, replay_of=original.key) for event in plan.kind.reread(plan, original)]
    trigger_run = plan.new_trigger_run(Cause.REPLAY, {"replay_of": [original.key]}, actor)
    if (owner := _claim(trigger_run, [original.key])[original.key]) != trigger_run.key:
        return TriggerRun.objects.get(key=owner)
    trigger_run.note(f"{actor.name} asked for this replay.")
    fire([Firing(plan, trigger_run, fresh, all_or_nothing=True)])
    return trigger_run


def replayable(organization: Organization, filters: dict[str, Any]) -> QuerySet[Event]:
    """Select the originals that a bulk replay takes. The filter `verdict` is about each one's latest attempt.

    Left out are those that are held or were replayed just now, failures that their sender has retried and,
    unless `verdict` asks for them, duplicates and those that a replay has started since.
    """
    verdict = filters.get("verdict")
    find = search.find_missed if verdict == Verdict.MISSED else search.find_events
    found = find(organization, {name: value for name, value in filters.items() if name != "verdict"})
    events = attempts.with_latest_verdict(found.filter(replay_of=None, trigger__removed_at=None))
    events = events.filter(latest_verdict=verdict) if verdict else events.exclude(verdict=Verdict.DUPLICATE)
    if verdict != Verdict.STARTED:
        events = events.filter(started_since=False)
    left_out = Q(latest_verdict=Verdict.HELD) | Q(key__in=_claimed(organization.pk)) | attempts.sent_again()
    return events.exclude(left_out).order_by("key")


def _replay_batch(events: QuerySet[Event], actor: Actor) -> tuple[UUID | None, int]:
    by_trigger, batch = defaultdict(list), list(events[:_BATCH])
    for event in batch:
        by_trigger[event.trigger_id].append(event)
    return batch[-1].key if batch else None, sum(_replay(own, actor)[1] for own in by_trigger.values())


def replay_all(organization: Organization, filters: dict[str, Any], actor: Actor) -> int:
    """Replay the matching events, and return their number. More than one batch is left to a worker."""
    events = replayable(organization, filters)
    if (count := events.count()) <= _BATCH:
        return _replay_batch(events, actor)[1]
    payload = {"organization": organization.pk, "filters": filters, "asker": vars(actor), "before": new_key()}
    with transaction.atomic():
        only = f"replay:{digest(organization.pk, jsontext.encode(filters, sort=True))}"
        return count if jobs.enqueue(ReplayJob.name, payload, group=organization.pk, only=only) else 0


@jobs.register
class ReplayJob(jobs.Handler):
    name, queue = "replay", queues.HOUSEKEEPING

    def run(self, job: Job) -> None:
        payload = job.payload
        filters = {
            name: datetime.fromisoformat(value) if name in ("since", "until") else value
            for name, value in payload["filters"].items()
        }
        events = replayable(Organization.objects.get(pk=payload["organization"]), filters).filter(
            key__lt=payload["before"]
        )
        while True:
            with jobs.holding(job):
                rest = events.filter(key__gt=payload["after"]) if "after" in payload else events
                if (last := _replay_batch(rest, Actor(**payload["asker"]))[0]) is None:
                    return
                payload["after"] = last
