from collections import Counter

from django.db import connection
from django.utils import timezone

from fluxo import db
from triggers.models import Tally

_SHARDS = 16
_ROWS_PER_STATEMENT = 1000
# Trigger, verdict and route, to how often.
Counts = Counter[tuple[int, str, int | None]]


def _shard() -> int:
    """By database session, since process ids repeat across containers. SQLite has only one writer."""
    if not db.is_postgres():
        return 0
    connection.ensure_connection()
    return int(connection.connection.info.backend_pid) % _SHARDS


def add(counts: Counts) -> None:
    hour = connection.ops.adapt_datetimefield_value(timezone.now().replace(minute=0, second=0, microsecond=0))
    shard = _shard()
    rows = sorted(
        (trigger, hour, str(verdict), -1 if route is None else route, shard, count)
        for (trigger, verdict, route), count in counts.items()
    )
    table = Tally._meta.db_table
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        part = rows[start : start + _ROWS_PER_STATEMENT]
        with connection.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO {table} (trigger_id, hour, verdict, route, shard, count) "
                f"VALUES {', '.join(['(%s, %s, %s, %s, %s, %s)'] * len(part))} "
                f"ON CONFLICT (trigger_id, hour, verdict, route, shard) "
                f"DO UPDATE SET count = {table}.count + excluded.count",
                [value for row in part for value in row],
            )
