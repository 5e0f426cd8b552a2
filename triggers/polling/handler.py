"""The job that a look is."""

import threading
from concurrent.futures import Future, wait

from django.db import connection

from fluxo import db
from fluxo.core.models import Job
from fluxo.schema.problems import Refused
from fluxo.work import jobs, queues
from triggers.models import TriggerRun, TriggerState
from triggers.polling import failures, requests
from triggers.polling.poller import Poller
from triggers.polling.source import PollFailed

GRACE_SECONDS = 30.0


@jobs.register
class PollHandler(jobs.Handler):
    name, queue = requests.HANDLER, queues.POLLS

    def run(self, job: Job) -> None:
        """A deadline shuts only Fluxo's own sockets, and a source can also hang on a disk or in a library.

        So the look has a thread that can be left behind. Once its job is gone, it can write nothing.
        """
        try:
            poller = Poller(job)
        except Refused as refusal:
            with jobs.holding(job):
                _fail_unread(job, refusal)
            return
        db.release()
        outcome = Future[None]()
        threading.Thread(target=_run, args=(poller, outcome), name="look", daemon=True).start()
        if wait([outcome], poller.deadline.remaining + GRACE_SECONDS).done:
            outcome.result()
        else:
            last = Poller(job)
            last.began = poller.began
            last.give_up(failures.out_of_time(poller.deadline))

    def give_up(self, job: Job, reason: str) -> None:
        try:
            Poller(job).give_up(PollFailed(reason))
        except Refused as refusal:
            _fail_unread(job, refusal)


def _run(poller: Poller, outcome: Future[None]) -> None:
    try:
        try:
            poller.run()
        finally:
            connection.close()
    except BaseException as error:
        outcome.set_exception(error)
    else:
        outcome.set_result(None)


def _fail_unread(job: Job, refusal: Refused) -> None:
    reason = f"The worker that took the look cannot read the trigger; it may lack a package. {refusal}"
    TriggerState.objects.filter(pk=job.group).update(error=reason, waiting_for="")
    trigger_run = TriggerRun.objects.get(key=job.payload["trigger_run"])
    trigger_run.fail(reason)
    trigger_run.save(update_fields=["status", "log"])
