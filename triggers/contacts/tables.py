"""Plain SQL for the statements that an import repeats for every row, where the ORM would cost the most."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from django.db import connection, models

from fluxo import jsontext
from fluxo.db import is_postgres, plain

# One probe of the index for each id, in the order given, however small the planner believes the channel to be.
_FIND = """
    SELECT found.external_id, found.id FROM json_array_elements_text(%s) wanted, LATERAL (
        SELECT external_id, id FROM contacts_contact WHERE channel_id = %s AND external_id = wanted.value {lock}
    ) found
"""
_FIND_SQLITE = """
    SELECT external_id, contact.id FROM json_each(%s) wanted CROSS JOIN contacts_contact contact
    WHERE channel_id = %s AND external_id = wanted.value
"""
_ADD = """
    INSERT INTO contacts_contact (channel_id, created_at, external_id, attributes)
    SELECT %s, %s, key, value{cast} FROM json_each(%s) WHERE true
    ON CONFLICT DO NOTHING RETURNING external_id, id
"""


def _keys(statement: str, *parameters: Any) -> dict[str, int]:
    return dict(plain.rows(statement, parameters))


def _moment(value: datetime) -> Any:
    return value.isoformat() if is_postgres() else connection.ops.adapt_datetimefield_value(value)


def find_contacts(channel: int, ids: Collection[str], *, lock: bool) -> dict[str, int]:
    """Return the keys of those that exist. They are locked in sorted order, so that writers cannot deadlock."""
    statement = _FIND.format(lock="FOR NO KEY UPDATE" if lock else "") if is_postgres() else _FIND_SQLITE
    return _keys(statement, jsontext.dumps(sorted(ids)), channel)


def add_contacts(channel: int, attributes: dict[str, dict[str, Any]], now: datetime) -> dict[str, int]:
    """Insert contacts, given by id, and return their keys. One that exists by now is left out."""
    if not attributes:
        return {}
    in_order = jsontext.dumps({each: attributes[each] for each in sorted(attributes)})
    return _keys(_ADD.format(cast="::jsonb" if is_postgres() else ""), channel, _moment(now), in_order)


def append(model: type[models.Model], columns: str, rows: Sequence[tuple[Any, ...]], now: datetime) -> None:
    """Insert rows in the order given. Each has the values of `columns`, and gets `now` as `created_at`."""
    if not rows:
        return
    target, last = f"{model._meta.db_table} ({columns}, created_at)", (_moment(now),)
    with connection.cursor() as cursor:
        if not is_postgres():
            places = ", ".join(["%s"] * (len(rows[0]) + 1))
            cursor.executemany(f"INSERT INTO {target} VALUES ({places})", [row + last for row in rows])
            return
        with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row + last)
