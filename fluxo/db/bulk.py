"""Writes many rows in one statement, at a fraction of the ORM's cost per row."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import connection, models
from django.db.models.base import ModelState

from fluxo import jsontext
from fluxo.db import is_postgres
from fluxo.db.fields import JsonText, SafeText

# Bounds the statement, and the memory that it takes, when rows are many.
_ROWS_PER_STATEMENT = 500

M = TypeVar("M", bound=models.Model)
Column = tuple[str, str, Callable[[Any], Any] | None]


def _converter(field: "models.Field[Any, Any]", postgres: bool) -> Callable[[Any], Any] | None:
    if isinstance(field, JsonText | SafeText):
        return field.get_prep_value
    if postgres:
        return None
    if isinstance(field.target_field if isinstance(field, models.ForeignKey) else field, models.UUIDField):
        return lambda key: key.hex
    return connection.ops.adapt_datetimefield_value if isinstance(field, models.DateTimeField) else None


@cache
def _columns(model: type[models.Model], names: tuple[str, ...] | None) -> list[Column]:
    fields = [field for field in model._meta.concrete_fields if not isinstance(field, models.AutoField)]
    if names is not None:
        fields = [field for field in model._meta.concrete_fields if field.name in names]
        fields.append(model._meta.pk)
    return [(str(field.column), field.attname, _converter(field, is_postgres())) for field in fields]


def _values(row: models.Model, columns: list[Column]) -> dict[str, Any]:
    data = row.__dict__
    return {
        column: value if (value := data[attribute]) is None or convert is None else convert(value)
        for column, attribute, convert in columns
    }


@cache
def _defaults(model: type[models.Model]) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
    fields = model._meta.concrete_fields
    computed = {
        field.attname: field.default for field in fields if field.has_default() and callable(field.default)
    }
    return {field.attname: field.get_default() for field in fields if field.attname not in computed}, computed


def new_row(model: type[M], **values: Any) -> M:
    """Return `model(**values)` at a fraction of its cost. Name references by their column, as in `trigger_id`."""
    fixed, computed = _defaults(model)
    row = model.__new__(model)
    row.__dict__ = {**fixed, **values, "_state": ModelState()}
    for name in computed.keys() - values.keys():
        row.__dict__[name] = computed[name]()
    return row


def insert(rows: Sequence[models.Model], *, skip_existing: bool = False) -> None:
    """Insert rows of one model in the order given. Keys that the database makes are not read back."""
    if not rows:
        return
    table, columns = rows[0]._meta.db_table, _columns(type(rows[0]), None)
    names = ", ".join(f'"{column}"' for column, _, _ in columns)
    if is_postgres():
        source = f"SELECT {names} FROM json_populate_recordset(NULL::{table}, %(rows)s)"
    else:
        source = f"VALUES ({', '.join(['%s'] * len(columns))})"
    conflict = " ON CONFLICT DO NOTHING" if skip_existing else ""
    _execute(f"INSERT INTO {table} ({names}) {source}{conflict}", rows, columns)


def update(rows: Sequence[models.Model], fields: Sequence[str]) -> None:
    if not rows:
        return
    table, columns = rows[0]._meta.db_table, _columns(type(rows[0]), tuple(fields))
    *changed, key = (f'"{column}"' for column, _, _ in columns)
    if is_postgres():
        # ANY keeps the planner on the primary key, whatever it believes the table's size to be.
        statement = (
            f"UPDATE {table} SET {', '.join(f'{name} = new.{name}' for name in changed)} "
            f"FROM json_populate_recordset(NULL::{table}, %(rows)s) new "
            f"WHERE {table}.{key} = new.{key} AND {table}.{key} = ANY(%(keys)s)"
        )
    else:
        statement = f"UPDATE {table} SET {', '.join(f'{name} = %s' for name in changed)} WHERE {key} = %s"
    _execute(statement, rows, columns)


def _execute(statement: str, rows: Sequence[models.Model], columns: list[Column]) -> None:
    with connection.cursor() as cursor:
        if not is_postgres():
            cursor.executemany(statement, (tuple(_values(row, columns).values()) for row in rows))  # type: ignore[arg-type]
            return
        for start in range(0, len(rows), _ROWS_PER_STATEMENT):
            part = rows[start : start + _ROWS_PER_STATEMENT]
            data = jsontext.dumps([_values(row, columns) for row in part])
            cursor.execute(statement, {"rows": data, "keys": [row.pk for row in part]})
