"""The safety net: each worker checks for due rows on a timer, so work goes on without the broker."""

from collections.abc import Collection

from django.utils import timezone

from fluxo import db
from fluxo.work import base, leases, periodic
from fluxo.work.leased import LeasedWork
from fluxo.work.models import Leased

INTERVAL = 0.5
# While due rows are being worked on, their successors may get a time at any moment.
_WHILE_DUE = 0.1
_SHORTEST = 0.02


def _leased_models() -> set[type[Leased]]:
    return {work.model for work in base.registry.values() if isinstance(work, LeasedWork)}


@periodic.prune.add
def shorten_leases() -> None:
    for model in _leased_models():
        leases.shorten_overlong(model)


def end_waits() -> None:
    """Make ready the rows whose wait has ended or whose lease has run out."""
    for model in _leased_models():
        while leases.release_due(model):
            pass


def start_due(queues: Collection[str]) -> None:
    for work in base.registry.values():
        if work.queue in queues and not work.is_claiming:
            if work.is_due():
                work.start_here()
            else:
                work.has_moved = True  # it has no backlog


def check(queues: Collection[str]) -> None:
    with db.log_and_continue("Ending waits"):
        end_waits()
    with db.log_and_continue("Checking for due work"):
        start_due(queues)


def pause(queues: Collection[str]) -> float:
    """Return the seconds until the next check. A throttle would lose whatever each of its runs starts late."""
    pauses = [INTERVAL]
    with db.log_and_continue("Checking for the next due time"):
        for work in base.registry.values():
            if work.queue in queues and (due_at := work.next_due_at()):
                ahead = (due_at - timezone.now()).total_seconds()
                pauses.append(max(ahead, _SHORTEST) if ahead > 0 else _WHILE_DUE)
    return min(pauses)
