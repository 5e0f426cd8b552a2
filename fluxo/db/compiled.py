"""Queries that the ORM writes once and that then run many times, since writing one costs more than running it."""

from typing import Any

from django.db import models

from fluxo.db import plain


class Slot(models.Expression):
    """Stands for a number, or for the keys of `among`, that is given each time the query runs."""

    output_field = models.BigIntegerField()

    def __init__(self, name: str) -> None:
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


class Among(models.Lookup):
    """`pk__among=keys` is `pk__in=keys`, without its cost for each key and SQLite's limit on their number."""

    lookup_name, prepare_rhs = "among", False

    def __init__(self, lhs: Any, rhs: Any) -> None:
        super().__init__(lhs, rhs if isinstance(rhs, str | Slot) else plain.keys(rhs))

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, parameters = self.process_lhs(compiler, connection)
        return plain.among(column), (*parameters, self.rhs)


models.Field.register_lookup(Among)
models.ForeignObject.register_lookup(Among)


class Compiled:
    """Takes a `values_list`, and gives its rows when it is called with a value for each slot."""

    def __init__(self, rows: models.QuerySet[Any, Any]) -> None:
        compiler = rows.query.get_compiler("default", elide_empty=False)
        self._statement, self._parameters = compiler.as_sql()
        self._columns = [column for column, *_ in compiler.select]

    def __call__(self, limit: int | None = None, **values: Any) -> list[Any]:
        parameters = [values[each.name] if isinstance(each, Slot) else each for each in self._parameters]
        statement = self._statement if limit is None else f"{self._statement} LIMIT {limit:d}"
        return plain.converted(plain.rows(statement, parameters), self._columns)
