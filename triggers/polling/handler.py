"""The task `fluxo.poll`, which does one poll at a time as a job."""

import time

from django.conf import settings

from fluxo.schema.problems import Refused
from fluxo.work import jobs, node, queues
from fluxo.work.models import Job
from triggers.models import TriggerRun, TriggerState
from triggers.polling import failures, requests
from triggers.polling.poller import Poller
from triggers.polling.source import PollFailed

GRACE_SECONDS = 30.0
_NEW_POLLS_AT_ONCE = 64
# A poll that has taken this long mostly waits, so it no longer keeps another from starting.
_SLOW_SECONDS = 2.0


class Polls(jobs.JobWork):
    task = "fluxo.poll"

    def limits(self) -> tuple[int, int]:
        starts, now = [start for _, start in list(self.under_way.values())], time.monotonic()
        new = sum(now - start < _SLOW_SECONDS for start in starts)
        # Half of the pool stays free for other tasks.
        return min(_NEW_POLLS_AT_ONCE - new, max(1, node.concurrency // 2) - len(starts)), 1


class PollHandler(jobs.Handler):
    name, queue = requests.HANDLER, queues.POLLS

    def run(self, job: Job) -> None:
        try:
            poller = Poller(job)
        except Refused as refusal:
            with jobs.holding(job):
                _fail_unread(job, refusal)
        else:
            poller.run()

    def time_limit(self) -> float:
        """A deadline shuts only Fluxo's own sockets, and a source can also hang on a disk or in a library."""
        return settings.FLUXO_POLL_SECONDS + GRACE_SECONDS

    def timed_out(self, job: Job) -> None:
        poller = Poller(job)
        poller.began -= self.time_limit()
        poller.give_up(failures.out_of_time(poller.deadline))

    def give_up(self, job: Job, reason: str) -> None:
        try:
            Poller(job).give_up(PollFailed(reason))
        except Refused as refusal:
            _fail_unread(job, refusal)


jobs.register(PollHandler, Polls)


def _fail_unread(job: Job, refusal: Refused) -> None:
    reason = f"The worker that took the poll cannot read the trigger; it may lack a package. {refusal}"
    TriggerState.objects.filter(pk=job.group).update(error=reason, waiting_for="")
    trigger_run = TriggerRun.objects.get(key=job.payload["trigger_run"])
    trigger_run.fail(reason)
    trigger_run.save(update_fields=["status", "log"])
