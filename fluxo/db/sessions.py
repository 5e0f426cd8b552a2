"""The settings of PostgreSQL sessions. They are set after connecting, since PgBouncer refuses them at startup."""

from typing import Any
from weakref import WeakSet

from django.db.backends.signals import connection_created
from django.dispatch import receiver

# With the limit, the server ends the session of a frozen process, and with it the locks that it held.
# A value from `?options=` in DATABASE_URL has the source `client`, and stays.
_SET = """
    SELECT set_config(name, wanted, false)
    FROM (VALUES ('idle_in_transaction_session_timeout', '10s'), ('jit', 'off')) AS own (name, wanted)
    JOIN pg_settings USING (name) WHERE source <> 'client'
"""
_done: WeakSet[Any] = WeakSet()  # the signal comes each time that the pool lends a connection


@receiver(connection_created)
def _configure(connection: Any, **_: Any) -> None:
    if connection.vendor == "postgresql" and connection.connection not in _done:
        with connection.wrap_database_errors:
            connection.connection.execute(_SET)
        _done.add(connection.connection)
