"""Pending events and queue messages that cannot be read. Nothing else is set aside."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from fluxo import jsontext
from fluxo.schema import bodies
from fluxo.schema.problems import Conflict, Refused
from fluxo.work import queues, wake
from triggers.contacts.models import Channel, DeadLetter, Pending, PendingRow, Source
from triggers.pipeline import Incoming

_KEPT = ("channel_id", "contact_id", "kind", "event_id", "item", "snapshot", "chain", "created_at")
_NEEDS: dict[str, dict[str, type]] = {
    Source.ATTRIBUTES: {"changes": dict},
    Source.MEMBERSHIP: {"audience": str, "change": str},
    Source.TRACKED: {"event": str},
    Source.FORM: {"form": str},
    Source.CLICK: {"campaign": str},
}
_CONTACT_NEEDS: dict[str, type] = {"id": str, "audiences": list}
_SHAPES: dict[type, str] = {str: "text", dict: "an object", list: "a list"}


def read(row: Pending | PendingRow) -> Incoming:
    """Parse a pending event. Raises `Refused` if it is malformed."""
    if row.kind not in _NEEDS:
        raise Refused(f'Its kind is "{row.kind}", and must be one of {", ".join(Source.values)}.')
    item = _object("item", row.item, _NEEDS[row.kind])
    contact = _object("snapshot", row.snapshot, _CONTACT_NEEDS)
    # Ids count per contact, so that a sender may number each contact's events from 1.
    source = contact["id"] if row.event_id else ""
    return Incoming(
        item, row.event_id or None, source, row.created_at, contact=contact, chain=_chain(row.chain)
    )


@lru_cache(maxsize=64)
def _chain(text: str) -> tuple[str, ...]:
    chain = _json("chain", text)
    if not isinstance(chain, list) or not all(isinstance(slug, str) for slug in chain):
        raise Refused("Its chain is not a list of triggers' slugs.")
    return tuple(chain)


def _json(part: str, text: str) -> Any:
    try:
        return jsontext.loads(text)
    except (ValueError, ArithmeticError, RecursionError):
        raise Refused(f"Its {part} is not JSON.") from None


def _object(part: str, text: str, needs: dict[str, type]) -> dict[str, Any]:
    if not isinstance(data := _json(part, text), dict):
        raise Refused(f"Its {part} is not a JSON object.")
    for name, wanted in needs.items():
        if not isinstance(data.get(name), wanted):
            raise Refused(f'Its {part} needs "{name}", as {_SHAPES[wanted]}.')
    if text.count("{") + text.count("[") > bodies.MAX_DEPTH and _is_too_deep(data):
        raise Refused(f"Its {part} is nested deeper than the limit of {bodies.MAX_DEPTH}.")
    return data


def _is_too_deep(data: dict[str, Any]) -> bool:
    # A value that is within the limit lies up to three levels down: changes, its name, and `new`.
    parts = list(data.values())
    for _ in range(2):
        parts = [inner for part in parts for inner in (part.values() if isinstance(part, dict) else [part])]
    return any(map(bodies.is_too_deep, parts))


def set_aside(malformed: Sequence[tuple[Pending | PendingRow, Refused]]) -> None:
    """Store malformed events as dead letters, in the transaction that removes their rows."""
    for row, refusal in malformed:
        DeadLetter.objects.create(
            organization_id=Channel.objects.filter(pk=row.channel_id)
            .values_list("organization", flat=True)
            .first(),
            queue=row.queue,
            reason=f"A pending event is malformed. {refusal}",
            content={"pending": {name: getattr(row, name) for name in _KEPT}},
        )


def visible(organization_id: int | None, *, operator: bool = False) -> QuerySet[DeadLetter]:
    """Return an organization's dead letters, and for the operator also those without an organization."""
    own = Q(organization=organization_id)
    return DeadLetter.objects.filter(own | Q(organization=None) if operator else own)


def drop(letter: DeadLetter) -> None:
    if not DeadLetter.objects.filter(pk=letter.pk).delete()[0]:
        raise Conflict("This dead letter was retried or dropped already.")


@transaction.atomic
def retry(letter: DeadLetter, corrections: dict[str, str] | None = None) -> None:
    """A pending event joins the end of its queue, if it can be read now. A message only ever wakes a queue."""
    drop(letter)
    if stored := letter.content.get("pending"):
        row = Pending(queue=letter.queue, **stored | (corrections or {}))
        row.created_at = datetime.fromisoformat(stored["created_at"])
        try:
            read(row)
        except Refused as refusal:
            raise Refused(f"It is still malformed. {refusal}") from None
        row.save()
    wake.wake(*([letter.queue] if letter.queue in queues.ALL else queues.ALL))
