"""Loads the facts from the database, and saves them back."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Count, QuerySet, Sum

from fluxo.db import bulk, plain
from runs.models import Run
from triggers.models import Hold, Seen, Subject
from triggers.pipeline.cases import Case
from triggers.pipeline.facts import Batch, BatchRoute, Facts, Use, Uses

T = TypeVar("T")
_KEYS_PER_QUERY = 900


def _chunks(keys: Iterable[T]) -> Iterator[list[T]]:
    ordered = sorted(keys)  # type: ignore[type-var]
    return (ordered[start : start + _KEYS_PER_QUERY] for start in range(0, len(ordered), _KEYS_PER_QUERY))


def load_facts(cases: Sequence[Case], *, lock: bool) -> Facts:
    """Return all that deciding these cases can need. With `lock`, their subjects stay locked until the commit."""
    facts = Facts()
    own = [case for case in cases if not case.error and (case.plan.spec.has_limits or case.plan.spec.holds)]
    targets = {key for case in cases if case.plan.cancels for key in case.cancel_keys}
    load_subjects(facts, {case.subject_key for case in own} | targets, lock=lock)
    if debouncing := [case for case in own if case.plan.spec.debounce]:
        _load_holds(
            facts,
            {case.subject_key for case in debouncing},
            quiet_at__gt=min(case.now for case in debouncing),
        )
    _load_holds(facts, targets)
    _load_batches(facts, [case for case in own if case.plan.spec.batch])
    queueing = (case for case in own if case.plan.spec.holds and not case.plan.spec.always_holds)
    count_unfinished(facts, {case.subject_key: case.plan.trigger.pk for case in queueing})
    if identities := {case.identity for case in cases if case.identity}:
        facts.seen |= {entry.identity: entry for entry in plain.by_key(Seen, identities)}
    return facts


def load_subjects(facts: Facts, keys: Collection[UUID], *, lock: bool) -> None:
    # Always in sorted order, so that two batches cannot each hold what the other needs.
    for chunk in _chunks(keys):
        rows = Subject.objects.filter(key__in=chunk).order_by("key").values_list("key", "uses", "starts")
        for key, uses, starts in _locked(rows, chunk) if lock else rows:
            subject = facts.subjects[key]
            subject.uses = Uses(
                Use(datetime.fromisoformat(at), UUID(event), reserved) for event, at, reserved in uses or ()
            )
            subject.starts = [datetime.fromisoformat(at) for at in starts or ()]


def _locked(rows: QuerySet[Subject, Any], keys: list[UUID]) -> list[Any]:
    found: list[Any] = []
    while len(found) < len(keys):  # pruning may take an empty row between the two statements
        bulk.insert([Subject(key) for key in keys], skip_existing=True)
        found = list(rows.select_for_update())
    return found


def _load_holds(facts: Facts, keys: set[UUID], **only: datetime) -> None:
    for chunk in _chunks(keys):
        for hold in Hold.objects.filter(subject_key__in=chunk, **only).defer("given"):
            facts.subjects[hold.subject_key].holds[hold.pk] = hold


def _load_batches(facts: Facts, cases: Sequence[Case]) -> None:
    for chunk in _chunks({case.subject_key for case in cases}):
        holds = Hold.objects.filter(
            subject_key__in=chunk,
            in_line=False,
            planned_at__gt=min(case.now for case in cases),
            batch__isnull=False,
            quiet_at__isnull=False,
        )
        batches = holds.values_list("subject_key", "batch", "planned_at", "route", "workflow", "parameter")
        counted = batches.annotate(Count("pk"), Sum("size")).order_by("planned_at")
        for subject, key, closes_at, *route, events, size in counted:
            facts.subjects[subject].batches[BatchRoute(*route)] = Batch(key, closes_at, events, size)


def queue_of(subject_key: UUID) -> QuerySet[Hold]:
    return Hold.objects.filter(subject_key=subject_key, in_line=True).order_by("planned_at", "event")


def load_fronts(facts: Facts, holds: Sequence[Hold]) -> None:
    """Find out who is next in the queues of these holds. One that is due may still have others before it."""
    for key, count in Counter(hold.subject_key for hold in holds).items():
        front = queue_of(key).values_list("batch", "event")[:count]
        facts.subjects[key].front = deque(dict.fromkeys(batch or event for batch, event in front))


def count_unfinished(facts: Facts, triggers_by_subject: dict[UUID, int]) -> None:
    for chunk in _chunks(triggers_by_subject):
        groups = {triggers_by_subject[key] for key in chunk}
        running = Run.objects.filter(group__in=groups, slot__in=chunk, finished_at=None)
        for key, count in running.values_list("slot").annotate(Count("slot")):
            facts.subjects[key].running = count
        queued = Hold.objects.filter(subject_key__in=chunk, in_line=True)
        for key, count in queued.values_list("subject_key").annotate(Count("subject_key")):
            facts.subjects[key].queued = count


def save_subjects(facts: Facts, keys: Iterable[UUID]) -> None:
    rows = []
    for key in keys:
        subject = facts.subjects[key]
        uses = [(use.key, use.at, use.reserved) for use in subject.uses]
        rows.append(Subject(key, uses or None, subject.starts or None))
    bulk.update(rows, ["uses", "starts"])
