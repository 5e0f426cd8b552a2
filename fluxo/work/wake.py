"""Tells workers that a queue has work. Only a hint: they also look on their own timer.

It rides on the commit: NOTIFY on PostgreSQL, a counter on SQLite. `listeners` is the other end. NOTIFY makes
commits take turns, so with Redis a busy queue gets a Celery message instead, sent from a thread so that
no request waits on the broker.
"""

import logging
import threading
import time
from functools import partial

from django.conf import settings
from django.db import connection, transaction

from fluxo.db import is_postgres
from fluxo.work import counters

logger = logging.getLogger(__name__)

CHANNEL = "fluxo"
COUNTER_PREFIX = "wake:"
# A lane that found work keeps looking for this long, so one message in that time is enough.
QUIET_SECONDS = 0.05

# The lanes of this process, if it is a worker.
local: dict[str, threading.Event] = {}
_last_woken: dict[str, float] = {}


def wake(*queues: str) -> None:
    """Call it in the transaction that makes the work."""
    for queue in queues:
        if queue in local:
            transaction.on_commit(local[queue].set)
        elif not is_postgres():
            counters.bump(COUNTER_PREFIX + queue)
        elif settings.REDIS_URL and _is_busy(queue):
            transaction.on_commit(partial(_publisher.send, queue))
        else:
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_notify(%s, %s)", [CHANNEL, queue])


def _is_busy(queue: str) -> bool:
    last, _last_woken[queue] = _last_woken.get(queue, 0.0), time.monotonic()
    return _last_woken[queue] - last < QUIET_SECONDS


def wake_here(queue: str) -> None:
    if queue in local:
        local[queue].set()


class _Publisher:
    def __init__(self) -> None:
        self._queues: set[str] = set()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def send(self, queue: str) -> None:
        with self._changed:
            self._queues.add(queue)
            self._changed.notify()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="wake", daemon=True)
                self._thread.start()

    def _run(self) -> None:
        from fluxo.celery import WAKE, app

        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queues)
                queues, self._queues = self._queues, set()
            try:
                for queue in queues:
                    app.send_task(WAKE, [queue], queue=queue)
            except Exception as error:  # each transport has errors of its own
                logger.warning("The broker is away (%s); workers look on their own.", type(error).__name__)
                time.sleep(2)
            time.sleep(QUIET_SECONDS)


_publisher = _Publisher()
