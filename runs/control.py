"""Starting, retrying and cancelling runs."""

from collections.abc import Sequence
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from fluxo.db import bulk
from fluxo.schema.problems import Conflict
from fluxo.work import wake
from runs import journal
from runs.executor import hooks
from runs.executor.execution import CHANGING_FIELDS, end
from runs.interpreter.records import Kind, Record
from runs.models import Run, Status

_RETRIED_AT_ONCE = 500


def start(runs: Sequence[Run]) -> None:
    """Store new runs, in the caller's transaction."""
    bulk.insert(runs)
    announce(runs)


def announce(runs: Sequence[Run]) -> None:
    """Tell workers of runs that the caller has stored itself."""
    wake.wake(*{run.queue for run in runs})


@transaction.atomic
def cancel(key: UUID, actor: str) -> Run:
    """Cancel a run. A call that is under way cannot be taken back, but its worker can no longer write."""
    run = Run.objects.select_for_update().get(key=key)
    if run.finished_at:
        raise Conflict(f"This run has finished ({run.status}), so it cannot be cancelled.")
    run.context["cancelled_by"] = actor
    end(run, Status.CANCELLED)
    run.save(update_fields=[*CHANGING_FIELDS, "context"])
    hooks.finished([run])
    return run


@transaction.atomic
def retry(key: UUID, actor: str) -> Run:
    """Repeat what failed or never started, with the same version and keys and today's credentials."""
    run = Run.objects.select_for_update().get(key=key)
    if run.status != Status.FAILED:
        raise Conflict(f"Only a failed run can be retried; this one is {run.status}.")
    _retry([run], actor)
    return run


def retry_all(runs: QuerySet[Run], actor: str) -> int:
    """Retry those of `runs` that have failed, each once, and count them."""
    failed, count = runs.filter(status=Status.FAILED, error__isnull=False).order_by("key"), 0
    remaining = failed
    while True:
        with transaction.atomic():
            batch = list(remaining.select_for_update(of=["self"])[:_RETRIED_AT_ONCE])
            if not batch:
                return count
            _retry(batch, actor)
        count, remaining = count + len(batch), failed.filter(key__gt=batch[-1].key)


def _retry(runs: list[Run], actor: str) -> None:
    mark, rows = journal.Entry.of(Record(kind=Kind.RETRY, started_at=timezone.now(), by=actor)), []
    for run in runs:
        rows += journal.append(run, [mark])
        run.status, run.error, run.finished_at, run.ready = Status.QUEUED, None, None, not run.slot
        run.retried += 1
    bulk.insert(rows)
    bulk.update(runs, (*CHANGING_FIELDS, "retried"))
    hooks.retried(runs)
    wake.wake(*{run.queue for run in runs})


def admit(group: int, slot: UUID, limit: int | None) -> None:
    """Make retried runs of one slot ready, oldest first, until `limit` are going. The caller locks the slot."""
    unfinished = Run.objects.filter(group=group, slot=slot, finished_at=None)
    waiting = unfinished.filter(status=Status.QUEUED, ready=False).order_by("key").values_list("key", "queue")
    if rows := list(waiting):
        admitted = rows if limit is None else rows[: max(0, limit - (unfinished.count() - len(rows)))]
        Run.objects.filter(key__in=[key for key, _ in admitted], finished_at=None).update(ready=True)
        wake.wake(*{queue for _, queue in admitted})
