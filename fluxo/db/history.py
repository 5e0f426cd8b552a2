"""What trigger runs, events and runs share: time-ordered keys, search in their data, and a lifetime."""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from fluxo import jsontext
from fluxo.db.keys import first_key_at
from fluxo.db.payloads import AbridgedJson

# A row's key is made a little after its `created_at`, at most as long as a lock can take.
_KEY_SLACK = timedelta(minutes=2)


def kept_since() -> datetime:
    return timezone.now() - timedelta(days=settings.FLUXO_HISTORY_DAYS)


def between(rows: QuerySet[Any], since: datetime | None, until: datetime | None) -> QuerySet[Any]:
    """Filter rows by time. The bounds are put on the key, so that its index is used."""
    if since:
        rows = rows.filter(created_at__gte=since, key__gte=first_key_at(since, -_KEY_SLACK))
    if until:
        rows = rows.filter(created_at__lte=until, key__lt=first_key_at(until, _KEY_SLACK))
    return rows


def newest(rows: QuerySet[Any], count: int) -> QuerySet[Any]:
    """Bound the rows to the newest, for a filter that no index serves. If there are no more, return them as given."""
    for key in rows.order_by("-key").values_list("key", flat=True)[count : count + 1]:
        return rows.filter(key__gt=key)
    return rows


def containing(
    rows: QuerySet[Any],
    text: str,
    *,
    data: tuple[str, ...],
    plain: tuple[str, ...] = (),
    also: Q | None = None,
) -> QuerySet[Any]:
    """Return the rows with `text` in a JSON column (`data`), its payloads, or a text column (`plain`)."""
    escaped = jsontext.dumps(text)[1:-1]
    wanted, in_payloads = also or Q(), dict[str, Q]()
    for column in data:
        rows = rows.alias(**{f"{column}_text": Cast(column, TextField())})
        wanted |= Q(**{f"{column}_text__icontains": escaped})
        if isinstance(field := rows.model._meta.get_field(column), AbridgedJson):
            in_payloads |= field.in_payloads(escaped)
    for column in plain:
        wanted |= Q(**{f"{column}__icontains": text.replace("\0", "␀")})
    return rows.filter(Q(wanted, *in_payloads.values(), _connector=Q.OR))
