"""The one way in which Fluxo writes to contacts. A change, its history and its pending event commit together."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import UUID

from django.db import connection, transaction
from django.utils import timezone

from fluxo import jsontext
from fluxo.db import bulk, is_postgres
from fluxo.schema.problems import Refused
from fluxo.work import wake
from triggers.contacts import attributes, reading
from triggers.contacts.channels import KnownChannel
from triggers.contacts.models import IMPORT_QUEUE, QUEUES, Contact, ContactEvent, Membership, Pending, Source
from triggers.contacts.reading import Profile
from triggers.models import Event, Hold, Verdict
from triggers.pipeline import loading, records, tallies
from triggers.pipeline.decisions import Ending
from triggers.pipeline.facts import Facts
from triggers.spec.events import contact_key


@dataclass(frozen=True)
class Origin:
    name: str  # for the contact's history
    chain: Sequence[str] = ()  # the triggers whose runs led to the change
    in_batch: bool = False


@dataclass(frozen=True)
class Occurrence:
    """An event that changes nothing on the contact."""

    kind: Source
    item: dict[str, Any]
    id: str | None = None


@dataclass(slots=True)
class Edit:
    """What to do to one contact, checked already. The contact is created if need be."""

    contact_id: str
    attributes: Mapping[str, Any] = field(default_factory=dict)
    untyped: frozenset[str] = frozenset()
    join: Sequence[str] = ()
    leave: Sequence[str] = ()
    events: Sequence[Occurrence] = ()


@dataclass(slots=True)
class Result:
    profile: Profile
    outcome: Literal["created", "updated", "unchanged", "refused"]
    refusal: Refused | None = None


@contextmanager
def _own_write() -> Iterator[None]:
    with transaction.atomic():
        if is_postgres():  # keeps the row triggers out of it
            with connection.cursor() as cursor:
                cursor.execute("SET LOCAL fluxo.own_write = 'on'")
        yield


def write(channel: KnownChannel, edits: Sequence[Edit], origin: Origin) -> list[Result]:
    """Apply the edits in the order given. One that is refused does not affect the others."""
    with _own_write():
        contacts, new = _locked(channel, {edit.contact_id for edit in edits})
        batch, results = _Batch(channel, origin), []
        for edit in edits:
            result = batch.apply(contacts[edit.contact_id], edit)
            if edit.contact_id in new and not result.refusal:
                new.remove(edit.contact_id)
                result.outcome = "created"
            results.append(result)
        batch.save()
        if new:  # made for edits that were then refused
            Contact.objects.filter(pk__in=[contacts[each].pk for each in new]).delete()
    return results


def write_one(channel: KnownChannel, edit: Edit, origin: Origin) -> Result:
    """Apply one edit. Raises `Refused`."""
    if fault := attributes.id_fault(edit.contact_id):
        raise Refused(fault)
    result = write(channel, [edit], origin)[0]
    if result.refusal:
        raise result.refusal
    return result


def delete(channel: KnownChannel, profile: Profile) -> None:
    """Delete a contact with its memberships and history, and cancel its held runs. This fires no rule."""
    with _own_write():
        Contact.objects.filter(pk=profile.pk).delete()
        Membership.objects.filter(contact=profile.pk).delete()
        ContactEvent.objects.filter(contact=profile.pk).delete()
        _cancel_held_runs(contact_key(channel.organization_id, channel.slug, profile.id))


def _cancel_held_runs(key: UUID) -> None:
    held = Event.objects.filter(contact_key=key, verdict=Verdict.HELD).values_list("key", flat=True)
    holds, facts = Hold.objects.filter(pk__in=list(held)), Facts()
    loading.load_subjects(facts, set(holds.values_list("subject_key", flat=True)), lock=True)
    # Read after the locks are taken: until then a worker could have started them.
    endings = [Ending(hold, Verdict.CANCELLED, "Cancelled: the contact no longer exists.") for hold in holds]
    # A batch that keeps another contact's events also keeps what it has reserved.
    others = Hold.objects.filter(batch__in=[hold.batch for hold in holds]).exclude(pk__in=holds)
    going_on = set(others.values_list("batch", flat=True))
    for hold in holds:
        if hold.batch not in going_on:
            facts.subjects[hold.subject_key].end_hold(hold)
    loading.save_subjects(facts, list(facts.subjects))
    tallies.add(records.end_holds(endings))


def _locked(channel: KnownChannel, ids: set[str]) -> tuple[dict[str, Profile], set[str]]:
    """Return the contacts, and the ids of those that did not exist."""
    rows = reading.contacts_of(channel).select_for_update(no_key=True).order_by("external_id")
    keys: dict[str, int] = {}
    new: set[str] = set()
    while missing := ids - keys.keys():
        keys |= dict(rows.filter(external_id__in=missing).values_list("external_id", "pk"))
        new |= (absent := missing - keys.keys())
        bulk.insert(
            [Contact(channel_id=channel.pk, external_id=each) for each in sorted(absent)], skip_existing=True
        )
    # A statement of its own: one that waited for a lock would see the memberships from before the wait.
    found = reading.profiles(Contact.objects.filter(pk__in=keys.values()))
    return {profile.id: profile for profile in found}, new


class _Batch:
    def __init__(self, channel: KnownChannel, origin: Origin) -> None:
        self._channel, self._origin = channel, origin
        self._now, self._chain = timezone.now(), jsontext.dumps(origin.chain)
        self._changed: dict[int, Profile] = {}
        self._memberships: dict[tuple[int, str], bool] = {}
        self._history: list[ContactEvent] = []
        self._pending: list[Pending] = []

    def apply(self, profile: Profile, edit: Edit) -> Result:
        try:
            profile.attributes, changes = attributes.merge(profile.attributes, edit.attributes, edit.untyped)
        except Refused as refusal:
            return Result(profile, "refused", refusal)
        moves = dict.fromkeys((name for name in edit.join if name not in profile.audiences), True)
        moves |= dict.fromkeys((name for name in edit.leave if name in profile.audiences), False)
        profile.audiences = sorted(set(profile.audiences) ^ moves.keys())
        if changes:
            self._changed[profile.pk] = profile
            self._note(profile, Occurrence(Source.ATTRIBUTES, {"changes": changes}))
        for audience, joins in moves.items():
            self._memberships[profile.pk, audience] = joins
            item = {"audience": audience, "change": "added" if joins else "removed"}
            self._note(profile, Occurrence(Source.MEMBERSHIP, item))
        for event in edit.events:
            self._note(profile, event)
        return Result(profile, "updated" if changes or moves else "unchanged")

    def _note(self, profile: Profile, event: Occurrence) -> None:
        origin = self._origin
        shared = {
            "contact_id": profile.pk,
            "kind": event.kind.value,
            "item": jsontext.dumps(event.item),
            "event_id": event.id,
            "created_at": self._now,
        }
        self._history.append(ContactEvent(origin=origin.name, in_batch=origin.in_batch, **shared))
        self._pending.append(
            Pending(
                queue=IMPORT_QUEUE if origin.in_batch else QUEUES[event.kind],
                channel_id=self._channel.pk,
                snapshot=jsontext.dumps(profile.values),
                chain=self._chain,
                **shared,
            )
        )

    def save(self) -> None:
        changed = [Contact(pk=pk, attributes=profile.attributes) for pk, profile in self._changed.items()]
        bulk.update(changed, ["attributes"])
        joined = [pair for pair, joins in self._memberships.items() if joins]
        bulk.insert([Membership(contact_id=pk, audience=name) for pk, name in joined], skip_existing=True)
        for pk, name in self._memberships.keys() - set(joined):
            Membership.objects.filter(contact=pk, audience=name).delete()
        bulk.insert(self._history)
        bulk.insert(self._pending)
        wake.wake(*{row.queue for row in self._pending})
