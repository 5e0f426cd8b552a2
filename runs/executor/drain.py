"""Runs on one queue of one worker.

The lane's thread does all the writing, in batches: it claims runs, hands outside calls to other threads,
and records what came back together with the steps that only touch the database.
"""

import logging
from dataclasses import dataclass

from django.db import transaction

from fluxo import db
from fluxo.db import bulk, payloads
from fluxo.schema.problems import Refused
from fluxo.work import leases, queues, wake
from fluxo.work.slots import Slots
from runs.executor import hooks
from runs.executor.execution import CHANGING_FIELDS, Call, Execution, Outcome, end
from runs.models import Run, Status
from runs.workflows.program import preload

logger = logging.getLogger(__name__)

_BATCH = 100
_CALLS_AT_ONCE = 256
_CALLS_PER_TRIGGER = 32
# A run that was claimed this often may be what takes its workers down, so it is written apart.
_SUSPECT_CLAIMS = 3


@dataclass
class _Unwritten:
    run: Run
    outcome: Outcome | None = None


class RunDrain(queues.Drain):
    def __init__(self, lane: queues.Lane) -> None:
        super().__init__(lane)
        self._claimer = leases.Claimer(Run, lane.queue)
        self._calls: Slots[Run, Outcome] = Slots(Run, lane, _CALLS_AT_ONCE, _CALLS_PER_TRIGGER)
        self._unwritten: list[_Unwritten] = []

    def turn(self) -> bool:
        wrote = self._write()
        claimed = self._claimer.claim(min(_BATCH, self._calls.free), self._calls.room, status=Status.RUNNING)
        self._unwritten = [_Unwritten(run) for run in claimed]
        preload({run.version_id for run in claimed})
        payloads.preload(claimed)
        self._unwritten = [_Unwritten(run) for run in claimed if not self._start_call(run)]
        return self._write() or wrote or bool(claimed)

    def in_hand(self) -> int:
        return len(self._calls) + len(self._unwritten)

    def wind_down(self) -> None:
        self._write()

    def give_back(self) -> None:
        self._calls.give_back()

    def _start_call(self, run: Run) -> bool:
        try:
            call = Execution(run).call_due()
        except Exception:  # `_write` meets the same error, and deals with it
            return False
        if call:
            self._calls.start(run, call)
        return call is not None

    def _write(self) -> bool:
        """If the database is away this raises, and what is unwritten waits for the next turn."""
        self._calls.renew_leases()
        self._unwritten += [_Unwritten(run, outcome) for run, outcome in self._calls.finished()]
        if not self._unwritten:
            return False
        trusted = [entry for entry in self._unwritten if entry.run.claims < _SUSPECT_CLAIMS]
        if len(trusted) > 1:
            try:
                self._settle(trusted)
                self._unwritten = [entry for entry in self._unwritten if entry.run.claims >= _SUSPECT_CLAIMS]
            except db.UNAVAILABLE:
                raise
            except Exception:
                logger.warning("A batch of runs failed; writing them one by one.")
        while self._unwritten:
            self._settle_alone(self._unwritten[0])
            self._unwritten.pop(0)
        return True

    def _settle_alone(self, entry: _Unwritten) -> None:
        try:
            self._settle([entry])
        except db.UNAVAILABLE:
            raise
        except Exception as error:
            logger.exception(
                "A run cannot go on", extra={"run": entry.run.key, "trigger_run": entry.run.parent}
            )
            _abandon(
                entry.run,
                str(error) if isinstance(error, Refused) else f"Fluxo ran into {type(error).__name__}.",
            )

    def _settle(self, entries: list[_Unwritten]) -> None:
        runs: list[Run] = []
        calls: list[tuple[Run, Call]] = []
        with transaction.atomic():
            held = leases.still_held(Run, [entry.run for entry in entries])
            for entry in entries:
                if (entry.run.key, entry.run.lease) in held:
                    execution = Execution(entry.run)
                    runs.append(execution.run)
                    if call := execution.advance(entry.outcome):
                        calls.append((execution.run, call))
            bulk.update(runs, CHANGING_FIELDS)
            hooks.finished([run for run in runs if run.finished_at])
            wake.wake(*{run.queue for run in runs if run.ready})
        for run, call in calls:
            self._calls.start(run, call)
        for run in runs:
            if run.status == Status.FAILED:
                logger.warning(
                    "A run failed at step %s.",
                    run.error["step"],
                    extra={"run": run.key, "trigger_run": run.parent, "trigger": run.origin},
                )


def _abandon(run: Run, reason: str) -> None:
    with transaction.atomic():
        if leases.still_held(Run, [run]):
            failed = Run.objects.get(key=run.key)
            failed.error = {"step": None, "message": reason, "attempts": run.claims}
            end(failed, Status.FAILED)
            failed.save(update_fields=CHANGING_FIELDS)
            hooks.finished([failed])


queues.drains[queues.ACTIONS].append(RunDrain)
queues.drains[queues.WEB_REQUESTS].append(RunDrain)
queues.leased_models.append(Run)
