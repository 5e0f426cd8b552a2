"""One writer at a time for each item, also for one that does not exist yet. SQLite has only one anyway.

A worker writes many steps in one transaction, so it holds several items in no fixed order. If it waited for
a further one, two workers could wait for each other. So a step only tries, and comes back in a later transaction.
"""

import time
from uuid import UUID

from django.db import connection

from fluxo.db import is_postgres

_TRIES, _PAUSE = 5, 0.005  # most transactions are over by then


def _call(function: str, item_id: UUID) -> object:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s)", [int.from_bytes(item_id.bytes[:8], signed=True)])
        return cursor.fetchone()[0]


def lock(item_id: UUID) -> None:
    """Hold the item until the transaction ends. This waits, unless `try_lock` has got it already."""
    if is_postgres():
        _call("pg_advisory_xact_lock", item_id)


def try_lock(item_id: UUID) -> bool:
    for _ in range(_TRIES):
        if not is_postgres() or _call("pg_try_advisory_xact_lock", item_id):
            return True
        time.sleep(_PAUSE)
    return False
