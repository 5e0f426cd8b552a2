"""Plain SQL for the statements that every event or run needs, where the ORM would cost more than the database."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar
from uuid import UUID

import psycopg
from django.db import connections, models
from django.db.models.base import ModelState

from fluxo import jsontext
from fluxo.db import is_postgres

M = TypeVar("M", bound=models.Model)


class _Prepared(psycopg.Cursor[Any]):
    def execute(self, *arguments: Any, **options: Any) -> Any:
        # Django turns preparing off for the whole connection.
        self.connection.prepare_threshold = 0
        try:
            return super().execute(*arguments, **options)
        finally:
            self.connection.prepare_threshold = None


@contextmanager
def cursor(*, prepared: bool = False) -> Iterator[Any]:
    """Give a cursor that sends values apart from the statement, which saves quoting them.

    Prepare only inserts: PostgreSQL would keep the plan of a query from when its table was small.
    """
    connection = connections["default"]
    with connection.cursor() as wrapper:
        if connection.vendor == "postgresql":
            wrapper.cursor = (_Prepared if prepared else psycopg.Cursor)(connection.connection)
        yield wrapper


def rows(statement: str, parameters: Sequence[Any]) -> list[Any]:
    with cursor() as opened:
        opened.execute(statement, parameters)
        return list(opened.cursor.fetchall())


def among(column: str) -> str:
    """Return the condition that a column has one of the `keys` in a parameter, however many they are."""
    return (
        f"{column} = ANY(%s::uuid[])" if is_postgres() else f"{column} IN (SELECT value FROM json_each(%s))"
    )


def keys(values: Iterable[UUID]) -> str:
    digits = [value.hex for value in values]
    return f"{{{','.join(digits)}}}" if is_postgres() else jsontext.dumps(digits)


@models.UUIDField.register_lookup
class Among(models.Lookup):  # type: ignore[type-arg]
    """`key__among=keys` is `key__in=keys`, without its cost for each key and SQLite's limit on their number."""

    lookup_name, prepare_rhs = "among", False

    def __init__(self, lhs: Any, rhs: Any) -> None:
        super().__init__(lhs, rhs if isinstance(rhs, str) else keys(rhs))

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, parameters = self.process_lhs(compiler, connection)
        return among(column), (*parameters, self.rhs)


class Loader:
    """Makes instances of one model from the rows of a statement that selects or returns `columns`."""

    def __init__(self, model: type[models.Model], deferred: Sequence[str]) -> None:
        fields = [field for field in model._meta.concrete_fields if field.name not in deferred]
        self.model, self.names = model, [field.attname for field in fields]
        self.columns = ", ".join(f'"{field.column}"' for field in fields)
        self._columns = [field.get_col(model._meta.db_table) for field in fields]

    def _conversions(self, connection: Any) -> list[tuple[str, Callable[..., Any], Any]]:
        return [
            (name, convert, column)
            for name, column in zip(self.names, self._columns, strict=True)
            for convert in connection.ops.get_db_converters(column) + column.get_db_converters(connection)
        ]

    def __call__(self, statement: str, parameters: Sequence[Any]) -> list[Any]:
        if not (found := rows(statement, parameters)):
            return []
        connection, loaded = connections["default"], []
        conversions = self._conversions(connection)
        for values in found:
            row, state = self.model.__new__(self.model), ModelState()
            state.adding, state.db = False, connection.alias
            row.__dict__ = data = dict(zip(self.names, values, strict=True), _state=state)
            for name, convert, column in conversions:
                if data[name] is not None:
                    data[name] = convert(data[name], column, connection)
            loaded.append(row)
        return loaded


@cache
def loader(model: type[models.Model], *deferred: str) -> Loader:
    return Loader(model, deferred)


def by_key(model: type[M], wanted: Iterable[UUID], *deferred: str) -> list[M]:
    """Load the rows that have these primary keys."""
    load, meta = loader(model, *deferred), model._meta
    return load(
        f"SELECT {load.columns} FROM {meta.db_table} WHERE {among(str(meta.pk.column))}", [keys(wanted)]
    )
