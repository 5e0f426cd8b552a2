"""Hears from the database that there is work: where there is no Redis, or others write with plain SQL."""

from collections.abc import Callable

import psycopg
from django.db import connection

from fluxo import db
from fluxo.work import node, wake
from fluxo.work.models import Counter

_SQLITE_PAUSE = 0.004


def listen(heard: Callable[[str], None]) -> None:
    """Call `heard` with each topic, until the worker stops."""
    while not node.stopping.is_set():
        with db.log_and_continue("The listener"), connection.wrap_database_errors:
            (_on_postgres if db.is_postgres() else _on_sqlite)(heard)
        node.stopping.wait(1)


def _on_postgres(heard: Callable[[str], None]) -> None:
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as own:
        own.execute(f"LISTEN {wake.CHANNEL}")
        while not node.stopping.is_set():
            for notice in own.notifies(timeout=1):
                heard(notice.payload)


def _on_sqlite(heard: Callable[[str], None]) -> None:
    connection.ensure_connection()
    own = connection.connection
    query = f"SELECT name, value FROM {Counter._meta.db_table} WHERE name GLOB '{wake.COUNTER_PREFIX}*'"
    version, known = None, dict(own.execute(query))
    while not node.stopping.wait(_SQLITE_PAUSE):
        # Changes when another connection has committed, and costs no read.
        if version != (version := own.execute("PRAGMA data_version").fetchone()):
            counts = dict(own.execute(query))
            for name, _ in counts.items() - known.items():
                heard(name.removeprefix(wake.COUNTER_PREFIX))
            known = counts
