"""Long work under a lease: looks, imports, a rule over all contacts.

A handler runs in a thread of its own and may wait for the network. It writes only inside `holding(job)`,
keeps its progress in `job.payload`, and calls `finish` in its last transaction. If its worker dies,
another takes the job and sees the payload as it was last committed.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.utils import timezone

from fluxo import db
from fluxo.db import bulk
from fluxo.schema.registry import Registry
from fluxo.work import leases, queues, wake
from fluxo.work.models import Job
from fluxo.work.slots import Slots

logger = logging.getLogger(__name__)


class LeaseLost(Exception):
    """The job was aborted, or another worker has it now."""


class Handler:
    name: str
    queue: str

    def run(self, job: Job) -> None:
        raise NotImplementedError

    def give_up(self, job: Job, reason: str) -> None:
        """`run` raised, or kept taking its worker down. Called in the transaction that removes the job."""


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
        if not leases.still_held(Job, [job]):
            raise LeaseLost
        yield
        Job.objects.filter(key=job.key).update(payload=job.payload, claims=0)


def finish(job: Job) -> None:
    Job.objects.filter(key=job.key, lease=job.lease).delete()


def postpone(job: Job, until: datetime) -> None:
    """Let go of the job, to be run again later. The handler should return."""
    Job.objects.filter(key=job.key, lease=job.lease).update(lease=None, due_at=until)


def _run(job: Job) -> None:
    with db.log_and_continue(job.handler):
        try:
            if job.claims > leases.MAX_CLAIMS:
                _give_up(job, f"Its worker stopped {leases.MAX_CLAIMS} times while doing this.")
            else:
                _attempt(job)
        except LeaseLost:
            logger.info("%s lost its lease, and wrote nothing more.", job.handler)


def _attempt(job: Job) -> None:
    try:
        handlers[job.handler].run(job)
    except LeaseLost:
        raise
    except db.UNAVAILABLE:
        db.release()
        postpone(job, timezone.now() + timedelta(seconds=1))
    except Exception as error:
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


class JobDrain(queues.Drain):
    def __init__(self, lane: queues.Lane) -> None:
        super().__init__(lane)
        self._claimer = leases.Claimer(Job, lane.queue)
        self._slots: Slots[Job, None] = Slots(
            Job, lane, total=64 if lane.queue == queues.POLLS else 4, per_group=1
        )

    def turn(self) -> bool:
        self.wind_down()
        waiting = self._claimer.ready.order_by().values_list("demands", flat=True).distinct()
        met = [
            demands for demands in waiting if set(filter(None, demands.split(","))) <= set(self.lane.offers)
        ]
        claimed = self._claimer.claim(self._slots.free, self._slots.room, {"demands__in": met}) if met else []
        for job in claimed:
            self._slots.start(job, partial(_run, job))
        return bool(claimed)

    def in_hand(self) -> int:
        return len(self._slots)

    def wind_down(self) -> None:
        self._slots.finished()
        self._slots.renew_leases()

    def give_back(self) -> None:
        self._slots.give_back()


def register(handler: type[Handler]) -> type[Handler]:
    """A class decorator."""
    handlers.register(handler)
    if JobDrain not in queues.drains[handler.queue]:
        queues.drains[handler.queue].append(JobDrain)
    return handler


queues.leased_models.append(Job)
