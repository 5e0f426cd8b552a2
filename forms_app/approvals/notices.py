"""Tells approvers and submitters by mail. A run only adds a job, so it never waits for the mail server.

A notice's job finds whom it concerns, and adds a job for each mail. That one checks again just before it sends.
"""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from fluxo.db.keys import digest
from fluxo.work import jobs, queues
from fluxo.work.models import Job
from forms_app.approvals import mails
from forms_app.approvals.mails import Notice
from forms_app.models import Approval
from runs.actions.email.delivery import Refusal, deliver

logger = logging.getLogger(__name__)

# Replays take their turns under the organization's own number, and must not keep its mail waiting.
_FIRST_GROUP = 2**40
_TRIED_FOR = timedelta(days=4)
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(minutes=1), timedelta(hours=1)
# A wrong password for the mail server is a refusal for good too, and the operator can mend it.
_PAUSE_WHEN_REFUSED = timedelta(days=1)


def ask(approval: Approval, remind_at: datetime) -> None:
    """Tell the approvers now, and remind them then. Call it in the transaction that stores the approval."""
    _announce(approval, Notice.REQUEST, remind_at=remind_at.isoformat())


def tell_outcome(approval: Approval) -> None:
    """Tell the submitters. Call it in the transaction that closes the approval."""
    _announce(approval, Notice.OUTCOME)


def _announce(approval: Approval, notice: Notice, **more: str) -> None:
    if settings.EMAIL_URL:
        payload = {"approval": str(approval.key), "asked_at": approval.created_at.isoformat(), **more}
        jobs.enqueue(
            FindRecipients.name,
            payload | {"notice": notice.value},
            group=_FIRST_GROUP + approval.organization_id,
        )


def _approval_of(job: Job) -> Approval | None:
    """Return None if it was pruned, or if a retried run has asked anew under the same key."""
    asked = {"key": job.payload["approval"], "created_at": datetime.fromisoformat(job.payload["asked_at"])}
    return Approval.objects.select_related("group", "organization").filter(**asked).first()


@jobs.register
class FindRecipients(jobs.Handler):
    name, queue = "approval_notice", queues.HOUSEKEEPING

    def run(self, job: Job) -> None:
        if (approval := _approval_of(job)) is None:
            return
        recipients = mails.recipients(approval, Notice(job.payload["notice"]))
        with jobs.holding(job):
            remind_at = job.payload.pop("remind_at", None)
            for recipient in recipients:
                jobs.enqueue(SendMail.name, job.payload | {"to": recipient}, group=job.group)
            if remind_at:
                job.payload["notice"] = Notice.REMINDER.value
                jobs.postpone(job, datetime.fromisoformat(remind_at))
            else:
                jobs.finish(job)


@jobs.register
class SendMail(jobs.Handler):
    name, queue = "approval_mail", queues.HOUSEKEEPING

    def run(self, job: Job) -> None:
        notice, to = Notice(job.payload["notice"]), job.payload["to"]
        if not ((approval := _approval_of(job)) and (message := mails.message(approval, notice, to))):
            return
        # The same on every attempt, which lets mailboxes drop a repeat.
        domain = settings.DEFAULT_FROM_EMAIL.rpartition("@")[2].rstrip("> ")
        message.extra_headers["Message-ID"] = f"<{digest(job.key)}@{domain}>"
        if not settings.EMAIL_URL:
            _try_later(job, Refusal("This worker has no EMAIL_URL.", transient=True))
        elif refused := deliver(message, message.to):
            _try_later(job, refused[message.to[0]])


def _try_later(job: Job, refusal: Refusal) -> None:
    now = timezone.now()
    waited = now - datetime.fromisoformat(job.payload.setdefault("failing_since", now.isoformat()))
    about = f"A mail about approval {job.payload['approval']} was not sent"
    if waited >= _TRIED_FOR:
        logger.error("%s, and is given up. %s", about, refusal.reason)
        return
    logger.warning("%s, and will be tried again. %s", about, refusal.reason)
    pause = min(max(waited, _FIRST_PAUSE), _LONGEST_PAUSE) if refusal.transient else _PAUSE_WHEN_REFUSED
    with jobs.holding(job):
        jobs.postpone(job, now + pause)
