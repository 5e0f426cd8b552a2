"""The task `fluxo.execute`.

It claims runs in batches, makes their outside calls side by side, and records what came back together with
the steps that only touch the database.
"""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction

from fluxo.db import bulk, payloads
from fluxo.db.isolation import isolate
from fluxo.schema.problems import Refused
from fluxo.work import base, leases, queues, wake
from fluxo.work.batches import BATCH_SECONDS
from fluxo.work.leased import LeasedWork, UnderWay
from runs.executor import hooks
from runs.executor.execution import CHANGING_FIELDS, Call, Execution, Outcome, end
from runs.models import Run, Status
from runs.workflows.program import preload

logger = logging.getLogger(__name__)

_BATCH = 100
_CALLS_PER_TRIGGER = 32
# Past this many calls, only a trigger that has none gets one.
_SHARED_CALLS = 192
_MOST_CALLS = 1024
# A run that was claimed this often may be what takes its workers down, so it is written apart.
_SUSPECT_CLAIMS = 3


class Execute(LeasedWork[Run]):
    task, model = "fluxo.execute", Run
    payloads = ("parameters", "context", "steps", "payload__data")

    def limits(self) -> tuple[int, int]:
        calls = len(self.under_way)
        return (
            (_SHARED_CALLS - calls, _CALLS_PER_TRIGGER) if calls < _SHARED_CALLS else (_MOST_CALLS - calls, 1)
        )

    def run(self) -> None:
        executor = Executor(self)
        try:
            self.take_batches(executor.take_batch, executor.calls.woken, executor.in_hand)
        finally:
            executor.calls.see_through(executor.write, executor.in_hand)


@dataclass(eq=False)
class _Unwritten:
    run: Run
    outcome: Outcome | None = None


class Executor:
    """The runs that one task has in hand."""

    def __init__(self, work: Execute) -> None:
        self.work, self.calls = work, UnderWay[Run, Outcome](work)
        self._unwritten: list[_Unwritten] = []

    def in_hand(self) -> int:
        return len(self.calls) + len(self._unwritten)

    def take_batch(self) -> bool:
        wrote = self.write()
        claimed = self.work.claim(_BATCH, status=Status.RUNNING)
        self._unwritten = [_Unwritten(run) for run in claimed]
        preload({run.version_id for run in claimed})
        payloads.preload(claimed)
        self._unwritten = [_Unwritten(run) for run in claimed if not self._start_call(run)]
        return self.write() or wrote or bool(claimed)

    def _start_call(self, run: Run) -> bool:
        try:
            call = Execution(run).call_due()
        except Exception:  # `write` meets the same error, and deals with it
            return False
        if call:
            self.calls.start(run, call)
        return call is not None

    def write(self) -> bool:
        """If the database is unavailable this raises, and what is unwritten waits for the next time."""
        self._unwritten += [_Unwritten(run, future.result()) for run, future in self.calls.finished()]
        had_any = bool(self._unwritten)
        self.calls.renew_leases(entry.run for entry in self._unwritten)
        while self._unwritten:
            trusted = [entry for entry in self._unwritten if entry.run.claims < _SUSPECT_CLAIMS]
            isolate(trusted or self._unwritten[:1], self._settle, self._abandon)
            self.calls.renew_leases(entry.run for entry in self._unwritten)
        return had_any

    def _settle(self, entries: Sequence[_Unwritten]) -> None:
        """Write as many of the entries as a batch has time for."""
        runs: list[Run] = []
        calls: list[tuple[Run, Call]] = []
        settled, end_at = set[_Unwritten](), time.monotonic() + BATCH_SECONDS
        with transaction.atomic():
            held = leases.still_held(Run, [entry.run for entry in entries])
            for entry in entries:
                settled.add(entry)
                if (entry.run.key, entry.run.lease) in held:
                    execution = Execution(entry.run)
                    runs.append(execution.run)
                    if call := execution.advance(entry.outcome):
                        calls.append((execution.run, call))
                if time.monotonic() > end_at:
                    break
            bulk.update(runs, CHANGING_FIELDS)
            hooks.finished([run for run in runs if run.finished_at])
            wake.wake(*{run.queue for run in runs if run.ready})
        self._unwritten = [entry for entry in self._unwritten if entry not in settled]
        for run, call in calls:
            self.calls.start(run, call)
        for run in runs:
            if run.status == Status.FAILED:
                _log_failure(run)

    def _abandon(self, entry: _Unwritten, error: Exception) -> None:
        reason = str(error) if isinstance(error, Refused) else f"Fluxo ran into {type(error).__name__}."
        with transaction.atomic():
            if leases.still_held(Run, [entry.run]):
                failed = Run.objects.get(key=entry.run.key)
                failed.error = {"step": None, "message": reason, "attempts": entry.run.claims}
                end(failed, Status.FAILED)
                failed.save(update_fields=CHANGING_FIELDS)
                hooks.finished([failed])
                _log_failure(failed)
        self._unwritten.remove(entry)


def _log_failure(run: Run) -> None:
    about = {"run": run.key, "trigger_run": run.parent, "trigger": run.origin}
    logger.warning("A run failed at step %s.", run.error["step"], extra=about)


base.register(Execute(queues.ACTIONS))
base.register(Execute(queues.WEB_REQUESTS))
