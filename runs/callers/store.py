"""A caller and a `respond` step meet in one row, so each learns for certain whether the other came in time."""

import base64
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import F, Value
from django.db.models.functions import Greatest
from django.utils import timezone

from fluxo.core.credentials import rotation, vault
from fluxo.db import bulk, history
from fluxo.db.keys import first_key_at
from fluxo.web.messages import Response
from fluxo.work import periodic
from runs.callers.models import Caller

vault.resealers.append(lambda: rotation.reseal_column(Caller, "response"))


def arrive(gone_at_by_event: dict[UUID, datetime]) -> None:
    """Note new callers, in the transaction that stores their events."""
    bulk.insert([Caller(event=event, gone_at=gone_at) for event, gone_at in gone_at_by_event.items()])


def join(event: UUID, gone_at: datetime) -> bool:
    """Note a caller that repeats an earlier call, and say whether that one waited for a response at all."""
    later = Greatest(F("gone_at"), Value(gone_at))
    return bool(Caller.objects.filter(event=event).update(waiting=F("waiting") + 1, gone_at=later))


@transaction.atomic
def leave(events: Iterable[UUID]) -> None:
    """Note that a caller of each of these events waits no longer."""
    counts = Counter(events)
    for times in set(counts.values()):
        rows = Caller.objects.filter(event__in=[event for event in counts if counts[event] == times])
        rows.update(waiting=F("waiting") - times)


def give(event: UUID, sealed: str) -> bool:
    """Store the response unless there is one already, and say whether a caller gets it now."""
    unanswered = Caller.objects.filter(event=event, response=None)
    if unanswered.filter(waiting__gt=0, gone_at__gt=timezone.now()).update(response=sealed):
        return True
    unanswered.update(response=sealed)  # for a duplicate that comes later
    return False


def seal(response: Response) -> str:
    body = base64.b64encode(response.body).decode()
    return vault.seal([response.status, body, response.content_type, response.headers])


def unseal(sealed: str) -> Response:
    """Raises `CredentialError` if it was encrypted with another key."""
    status, body, content_type, headers = vault.unseal(sealed)
    return Response(status, base64.b64decode(body), content_type, headers)


@periodic.prune.add
def prune_callers() -> None:
    periodic.delete_in_batches(Caller.objects.filter(event__lt=first_key_at(history.kept_since())))
