"""Hears from the database that a queue has work."""

import threading

import psycopg
from django.db import connection

from fluxo import db
from fluxo.work import wake
from fluxo.work.models import Counter

_SQLITE_PAUSE = 0.004


def listen(stopping: threading.Event) -> None:
    while not stopping.is_set():
        with db.log_and_continue("The listener"), connection.wrap_database_errors:
            (_on_postgres if db.is_postgres() else _on_sqlite)(stopping)
        stopping.wait(1)


def _on_postgres(stopping: threading.Event) -> None:
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as own:
        own.execute(f"LISTEN {wake.CHANNEL}")
        while not stopping.is_set():
            for notice in own.notifies(timeout=1):
                wake.wake_here(notice.payload)


def _on_sqlite(stopping: threading.Event) -> None:
    connection.ensure_connection()
    own = connection.connection
    version = None
    known: dict[str, int] = {}
    while not stopping.wait(_SQLITE_PAUSE):
        # Changes when another connection has committed, and costs no read.
        if version != (version := own.execute("PRAGMA data_version").fetchone()):
            counts = dict(own.execute(f"SELECT name, value FROM {Counter._meta.db_table}"))
            for name, _ in counts.items() - known.items():
                wake.wake_here(name.removeprefix(wake.COUNTER_PREFIX))
            known = counts
