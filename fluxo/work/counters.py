from django.db import connection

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
    return Counter.objects.filter(name=name).values_list("value", flat=True).first() or 0


def put(values: dict[str, int]) -> None:
    rows = [Counter(name, value) for name, value in sorted(values.items())]
    Counter.objects.bulk_create(rows, update_conflicts=True, unique_fields=["name"], update_fields=["value"])
