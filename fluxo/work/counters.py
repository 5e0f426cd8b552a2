from django.db import connection

from fluxo.db import is_postgres, plain
from fluxo.work.models import Counter

_TABLE = Counter._meta.db_table


def bump(name: str, by: int = 1) -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {_TABLE} (name, value) VALUES (%s, %s) "
            f"ON CONFLICT (name) DO UPDATE SET value = {_TABLE}.value + excluded.value",
            [name, by],
        )


def read(name: str) -> int:
    found = plain.rows(f"SELECT value FROM {_TABLE} WHERE name = %s", [name])
    return found[0][0] if found else 0


def hold(name: str) -> int | None:
    """Read a counter and keep it so until the commit. None if another transaction is changing it."""
    lock = " FOR SHARE SKIP LOCKED" if is_postgres() else ""
    found = plain.rows(f"SELECT value FROM {_TABLE} WHERE name = %s{lock}", [name])
    return found[0][0] if found else None


def put(values: dict[str, int]) -> None:
    rows = [Counter(name, value) for name, value in sorted(values.items())]
    Counter.objects.bulk_create(rows, update_conflicts=True, unique_fields=["name"], update_fields=["value"])
