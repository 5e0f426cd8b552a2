"""Lets long work that writes run without SQLite's one write lock.

The work runs on a temporary copy of the tables that it changes, and reads all others from the real database. Its
writes are recorded. If those tables have not changed meanwhile, replaying the writes has the effect that the work
would have had, in a small part of the time.
"""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.sqlite3.base import DatabaseWrapper

_WRITE = re.compile(r'(INSERT(?: OR \w+)? INTO|UPDATE|DELETE FROM) "?(\w+)')


def is_possible() -> bool:
    real = connections[DEFAULT_DB_ALIAS]
    return isinstance(real, DatabaseWrapper) and not (real.in_atomic_block or real.is_in_memory_db())


class Rehearsal:
    def __init__(self, copied: Collection[str], only_added_to: Collection[str] = ()) -> None:
        """Both are names of tables. The second ones start empty, and go on with the real one's ids."""
        self._copied, self._tables = copied, {*copied, *only_added_to}
        self._writes: list[tuple[str, Any, bool]] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Make the copy this thread's database."""
        real = connections[DEFAULT_DB_ALIAS]
        nameless = {"NAME": "file:", "OPTIONS": {}}  # a private database, which is gone when it is closed
        with closing(DatabaseWrapper(real.settings_dict | nameless, DEFAULT_DB_ALIAS)) as copy:
            self._fill(copy, Path(real.settings_dict["NAME"]))
            connections[DEFAULT_DB_ALIAS] = copy
            try:
                with copy.execute_wrapper(self._record):
                    yield
            finally:
                connections[DEFAULT_DB_ALIAS] = real

    def _fill(self, copy: DatabaseWrapper, real: Path) -> None:
        copy.disable_constraint_checking()
        run = copy.connection.execute
        run("ATTACH ? AS real", [f"{real.resolve().as_uri()}?mode=ro"])
        run("BEGIN")
        for table, sql in run(
            "SELECT tbl_name, sql FROM real.sqlite_master WHERE type != 'trigger'"
        ).fetchall():
            if table in self._tables and sql:
                run(sql)
        for table in self._copied:
            run(f'INSERT INTO main."{table}" SELECT * FROM real."{table}"')
        run("DELETE FROM main.sqlite_sequence")
        run("INSERT INTO main.sqlite_sequence SELECT * FROM real.sqlite_sequence")
        self._last_ids = self._last_ids_in(copy)
        run("COMMIT")

    def _last_ids_in(self, database: Any) -> dict[str, int]:
        with database.cursor() as cursor:
            cursor.execute("SELECT name, seq FROM main.sqlite_sequence")
            return {table: last for table, last in cursor.fetchall() if table in self._tables}

    def _record(self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
        if not (write := _WRITE.match(sql)):
            return execute(sql, params, many, context)
        self._writes.append((sql, params, many))
        if write[2] in self._tables:
            return execute(sql, params, many, context)
        # An update or a delete in another table can wait for the replay. A new row's id could not be known.
        if write[1].startswith("INSERT"):
            raise RuntimeError(f"A rehearsal cannot add to {write[2]}, which it did not copy.")
        return execute("SELECT 1", (), False, context)

    def would_give_the_same_ids(self) -> bool:
        return self._last_ids_in(connection) == self._last_ids

    def replay(self) -> None:
        """Write to the real database, in the caller's transaction."""
        with connection.cursor() as cursor:
            for sql, params, many in self._writes:
                (cursor.executemany if many else cursor.execute)(sql, params)
