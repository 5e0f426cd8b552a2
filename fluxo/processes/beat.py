"""Beat, with a few fixed entries. The tick runs right here, so neither a backlog nor Redis can hold it up."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from django_celery_beat.schedulers import DatabaseScheduler

from fluxo import db
from fluxo.celery import TICK, app
from fluxo.work import periodic

logger = logging.getLogger(__name__)


class Scheduler(DatabaseScheduler):
    producer = None  # the base class would wait for the broker here

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._threads = ThreadPoolExecutor(thread_name_prefix="beat")
        self._running: dict[str, Future[None]] = {}
        super().__init__(*args, **kwargs)

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        if entry.task not in self._running or self._running[entry.task].done():
            self._running[entry.task] = self._threads.submit(_start, entry.task)


def _start(task: str) -> None:
    if task == TICK:
        periodic.tick.run()
        return
    try:
        app.send_task(task, expires=60)
    except Exception as error:  # each transport has errors of its own
        logger.warning("The broker did not take %s: %s", task, type(error).__name__)


def run(stopping: threading.Event) -> None:
    while not stopping.is_set():
        with db.log_and_continue("beat"):
            scheduler = Scheduler(app)
            # An entry is missing when two beats raced to create it, or the database dropped out.
            if set(app.conf.beat_schedule) <= set(scheduler.schedule):
                while not stopping.wait(scheduler.tick()):
                    if scheduler.should_sync():
                        scheduler._do_sync()
        stopping.wait(1)
