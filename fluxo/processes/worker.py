"""A worker: one lane per queue, woken by Celery, by the database, and by its own timer."""

import os
import signal
import sys
import threading
from collections.abc import Sequence

from celery.worker import WorkController

from fluxo.celery import app
from fluxo.processes import beat, lifeline
from fluxo.work import lanes

_CELERY_THREADS = 3  # a sweep, a pruning and the wake-ups, side by side


def stop_signal() -> threading.Event:
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def _consume(queues: Sequence[str], stopping: threading.Event) -> None:
    app.amqp.queues.select(list(queues))
    try:
        WorkController(
            app=app,
            pool_cls="threads",
            concurrency=_CELERY_THREADS,
            queues=list(queues),
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        ).start()
    finally:
        stopping.set()


def run(queues: Sequence[str], *, offers: Sequence[str] = (), with_beat: bool = False) -> None:
    lifeline.hold()
    stopping = stop_signal()
    worker = lanes.Worker(queues, offers)
    worker.start()
    threading.Thread(target=_consume, args=(queues, stopping), name="celery", daemon=True).start()
    if with_beat:
        threading.Thread(target=beat.run, args=(stopping,), name="beat", daemon=True).start()
    stopping.wait()
    worker.stop()
    sys.stderr.flush()
    # A call that still hangs would keep the interpreter from ending; its lease was given back.
    os._exit(0)
