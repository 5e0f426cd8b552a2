"""The filters that the API's lists, the console and bulk replay share."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC
from typing import Any
from uuid import UUID

from django.db.models import Exists, F, Q, QuerySet
from django.db.models.functions import Left, Right

from fluxo.core.models import Organization
from fluxo.db import history
from fluxo.db.fields import printable
from fluxo.db.keys import digest
from fluxo.db.payloads import per_row
from triggers.models import Event, Seen, Trigger, TriggerRun
from triggers.models.stems import Stem
from triggers.spec.kinds import kinds

_KEYS_AT_ONCE = 10_000


def _common(
    rows: QuerySet[Any], organization: Organization, filters: dict[str, Any], *exact: str
) -> QuerySet[Any]:
    rows = rows.filter(
        organization=organization,
        **{name: filters[name] for name in ("environment", *exact) if name in filters},
    )
    if "trigger" in filters:
        trigger = Trigger.objects.filter(organization=organization, slug=filters["trigger"]).first()
        rows = rows.filter(trigger=trigger) if trigger else rows.none()
    return history.between(rows, filters.get("since"), filters.get("until"))


def with_id(event_id: str) -> Q:
    """Match events by id. An event that came without an id has its key as one."""
    try:
        return Q(id_key=digest(event_id)) | Q(key=UUID(event_id))
    except ValueError:
        return Q(id_key=digest(event_id))


def by_index(match: Q, **owner: Any) -> QuerySet[Event]:
    """Return the events of one `trigger` or `organization` that match, found by the index that `match` has.

    The owner is hidden behind `+ 0`. Otherwise a database without statistics may walk all of its events.
    """
    ((column, value),) = owner.items()
    return Event.objects.alias(owner=F(f"{column}_id") + 0).filter(match, owner=value)


def having_id(event_id: str, **owner: int) -> list[QuerySet[Event]]:
    """Return the events with this id, as one query for each index. An event's key also serves as its id."""
    matches = [Q(id_key=digest(event_id))]
    with suppress(ValueError):
        matches.append(Q(key=UUID(event_id)))
    return [by_index(match, **owner) for match in matches]


def versions_of(item_id: str, trigger_ids: Sequence[int]) -> QuerySet[Event]:
    """Return the events for any version of an item."""
    prefix = f"{printable(item_id)}@"
    events = Event.objects.alias(
        owner=F("trigger_id") + 0, stem=Stem("event_id"), start=Left("event_id", len(prefix))
    )
    return events.filter(owner__in=trigger_ids, stem=Stem.of(prefix), start=prefix)


def in_ledger(identities: list[UUID]) -> Iterator[UUID]:
    """Yield those of the keys that the ledger has."""
    for start in range(0, len(identities), _KEYS_AT_ONCE):
        part = identities[start : start + _KEYS_AT_ONCE]
        yield from Seen.objects.filter(identity__in=part).values_list("identity", flat=True)


def events_containing(events: QuerySet[Event], text: str, *also: Q) -> QuerySet[Event]:
    """Search items, subjects and ids. An id that Fluxo made up must match in full: it holds any text by chance."""
    made_up = Trigger.objects.filter(kind__in=[kind.name for kind in kinds if kind.makes_ids])
    in_id = Q(id_key__isnull=False, event_id__icontains=printable(text)) & ~Q(trigger__in=made_up)
    others = Q(in_id, with_id(text), *also, _connector=Q.OR)
    return history.containing(events, text, data=("item",), plain=("subject",), also=others)


def find_events(organization: Organization, filters: dict[str, Any]) -> QuerySet[Event]:
    events = _common(Event.objects.all(), organization, filters, "trigger_run", "verdict")
    if "id" in filters:
        events = events.filter(with_id(filters["id"]))
    if "subject" in filters:
        events = events.filter(subject_key=digest(filters["subject"]))
    return events_containing(events, filters["q"]) if "q" in filters else events


def trigger_runs_containing(trigger_runs: QuerySet[TriggerRun], text: str) -> QuerySet[TriggerRun]:
    in_events = Exists(events_containing(Event.objects.filter(per_row("trigger_run", "key")), text))
    return history.containing(trigger_runs, text, data=("received",), also=Q(in_events))


def find_trigger_runs(organization: Organization, filters: dict[str, Any]) -> QuerySet[TriggerRun]:
    trigger_runs = _common(TriggerRun.objects.all(), organization, filters, "status", "quiet")
    return trigger_runs_containing(trigger_runs, filters["q"]) if "q" in filters else trigger_runs


def find_missed(organization: Organization, filters: dict[str, Any]) -> QuerySet[Event]:
    """Find missed times by when they should have fired, although they were recorded when Fluxo was back."""
    rest = {name: value for name, value in filters.items() if name not in ("since", "until")}
    # The id of a scheduled event ends in its planned time, in UTC, so the text sorts as the time does.
    events = find_events(organization, rest).alias(planned=Right("event_id", len("2027-01-01T00:00:00Z")))
    for name, lookup in (("since", "planned__gte"), ("until", "planned__lte")):
        if moment := filters.get(name):
            events = events.filter(**{lookup: f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"})
    return events
