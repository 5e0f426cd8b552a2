"""Long work under a lease: polls, imports, a rule over all contacts.

A handler may wait for the network. It writes only inside `holding(job)`, keeps its progress in
`job.payload`, and calls `finish` in its last transaction. If its worker dies, another takes the job and
sees the payload as it was last committed.
"""

import logging
import math
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from fluxo import db
from fluxo.db import bulk
from fluxo.db.compiled import Compiled
from fluxo.schema.registry import Registry
from fluxo.work import base, claims, leases, node, wake
from fluxo.work.leased import LeasedWork, UnderWay
from fluxo.work.models import Job

logger = logging.getLogger(__name__)

_JOBS_AT_ONCE = 4


class LeaseLost(Exception):
    """The job was aborted, or another worker has it now."""


class Handler:
    name: str
    queue: str

    def run(self, job: Job) -> None:
        raise NotImplementedError

    def give_up(self, job: Job, reason: str) -> None:
        """`run` raised, or kept taking its worker down. Called in the transaction that removes the job."""

    def time_limit(self) -> float:
        return math.inf

    def timed_out(self, job: Job) -> None:
        """`run` hangs past its time limit, and is left behind. Finish the job, so that it can write no more."""


handlers: Registry[Handler] = Registry("job handler")


def enqueue(
    handler: str,
    payload: dict[str, Any],
    *,
    group: int = 0,
    only: str | None = None,
    demands: Iterable[str] = (),
) -> Job | None:
    """Add a job, in the caller's transaction. None if one with the same `only` exists."""
    queue = handlers[handler].queue
    job = Job(
        handler=handler,
        queue=queue,
        payload=payload,
        group=group,
        only=only,
        demands=",".join(sorted(demands)),
    )
    bulk.insert([job], skip_existing=True)
    if only and not Job.objects.filter(key=job.key).exists():
        return None
    wake.wake(queue)
    return job


@contextmanager
def holding(job: Job) -> Iterator[None]:
    """A transaction that commits, with `job.payload`, only while this worker holds the lease."""
    with transaction.atomic():
        if not leases.still_held([job]):
            raise LeaseLost
        yield
        Job.objects.filter(key=job.key).update(payload=job.payload, claims=0)


def finish(job: Job) -> None:
    Job.objects.filter(key=job.key, lease=job.lease).delete()


def postpone(job: Job, until: datetime) -> None:
    """Let go of the job, to be run again later. The handler should return."""
    Job.objects.filter(key=job.key, lease=job.lease).update(lease=None, due_at=until)


def _run(job: Job) -> None:
    if job.claims > leases.MAX_CLAIMS:
        _give_up(job, f"Its worker stopped {leases.MAX_CLAIMS} times while doing this.")
        return
    try:
        handlers[job.handler].run(job)
    except LeaseLost:
        raise
    except db.UNAVAILABLE as error:
        db.log_unavailable(job.handler, error)
        db.release()
        postpone(job, timezone.now() + timedelta(seconds=1))
    except (Exception, SystemExit) as error:
        logger.exception("%s failed", job.handler)
        _give_up(
            job, f"Fluxo ran into an internal error ({type(error).__name__}); the worker's log has more."
        )
    else:
        finish(job)


def _give_up(job: Job, reason: str) -> None:
    with holding(job):
        handlers[job.handler].give_up(job, reason)
        finish(job)


class JobWork(LeasedWork[Job]):
    """A task does one job at a time, and starts another task for the next job that waits."""

    task, model = "fluxo.job", Job

    def __init__(self, queue: str) -> None:
        super().__init__(queue)
        self._claiming = threading.Lock()

    def rows(self) -> QuerySet[Job]:
        ready, offers = super().rows(), set(node.offers)
        waiting = ready.order_by().values_list("demands", flat=True).distinct() if offers else ()
        return ready.filter(demands__in=["", *(each for each in waiting if offers >= set(each.split(",")))])

    def claimable(self) -> Compiled:
        return claims.by_group(self.rows(), "group")  # anew each time, since it names the demands that wait

    def limits(self) -> tuple[int, int]:
        return _JOBS_AT_ONCE - len(self.under_way), 1

    def run(self) -> None:
        end = time.monotonic() + base.SHIFT_SECONDS
        while not node.stopping.is_set() and self._do_one():
            if time.monotonic() >= end:
                self.start_here()
                return

    def _do_one(self) -> bool:
        running = UnderWay[Job, None](self)
        with self._claiming:
            claimed, self.has_moved = self.claim(1), True
            if not claimed:
                return False
            running.start(job := claimed[0], partial(_run, job))
        with db.log_and_continue(self.name):
            if self.is_due():
                self.start_here()
        running.see_through(partial(_watch, job, running, time.monotonic()), running.__len__)
        return True


def _watch(job: Job, running: UnderWay[Job, None], began: float) -> None:
    handler = handlers.get(job.handler)
    try:
        if finished := running.finished():
            finished[0][1].result()
        elif handler and time.monotonic() - began > handler.time_limit():
            running.leave_behind()
            handler.timed_out(job)
        else:
            running.renew_leases()
    except LeaseLost:
        logger.info("%s lost its lease, and wrote nothing more.", job.handler)


def register(handler: type[Handler], work: type[JobWork] = JobWork) -> type[Handler]:
    """A class decorator. With `work`, its jobs get a task and limits of their own."""
    handlers.register(handler)
    base.register(work(handler.queue))
    return handler
