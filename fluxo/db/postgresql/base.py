"""Django's PostgreSQL backend, with Fluxo's session settings and a cheaper test of pooled connections."""

import select
import time
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from django.db.backends.postgresql import base

# With the limit, the server ends the session of a frozen process, and with it the locks that it held.
# A value from `?options=` in DATABASE_URL has the source `client`, and stays. PgBouncer refuses these at startup.
_SET = """
    SELECT set_config(name, wanted, false)
    FROM (VALUES ('idle_in_transaction_session_timeout', '10s'), ('jit', 'off')) AS own (name, wanted)
    JOIN pg_settings USING (name) WHERE source <> 'client'
"""
# A server that ends a session says so, but a firewall that forgets an idle one does not.
_TRUSTED_SECONDS = 2.0
_tested_at: WeakKeyDictionary[Any, float] = WeakKeyDictionary()


def _has_word_from_server(connection: psycopg.Connection[Any]) -> bool:
    (watching := select.poll()).register(connection.fileno(), select.POLLIN)
    return bool(watching.poll(0))


def _make_ready(connection: psycopg.Connection[Any]) -> None:
    """Raise `OperationalError` if the session has ended."""
    tested_at = _tested_at.get(connection)
    if (
        tested_at is None
        or time.monotonic() > tested_at + _TRUSTED_SECONDS
        or _has_word_from_server(connection)
    ):
        connection.execute(_SET if tested_at is None else "")
        _tested_at[connection] = time.monotonic()


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        # After a restart of the server every connection in the pool is broken.
        for attempts_left in reversed(range(self.pool.max_size + 1 if self.pool else 1)):
            connection = super().get_new_connection(conn_params)
            try:
                connection.autocommit = True
                _make_ready(connection)
                return connection
            except psycopg.Error:
                connection.close()
                if self.pool:
                    self.pool.putconn(connection)
                if not attempts_left:
                    raise
        return None
