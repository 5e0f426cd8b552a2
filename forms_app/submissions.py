"""A valid form becomes one event, however often it is sent."""

import hashlib
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from fluxo.db.keys import digest
from fluxo.schema.problems import Problem, Refused
from forms_app.access import name_of
from forms_app.models import Submission
from forms_app.start_forms.answers import answers_to, summary_of
from forms_app.start_forms.form import SHOWN, StartForm
from runs.models import Run
from triggers.models import Cause
from triggers.pipeline import Actor, Firing, Incoming, Plan, fire

_TWINS_WITHIN = timedelta(hours=1)
_NOT_STARTED = (
    "This could not be started, and it is nothing you did. Try again later, or tell an administrator."
)


def key_of(plan: Plan, user: Any, showing: str) -> UUID:
    """Return the key for one showing of the form, so that sending it twice starts one run."""
    return digest(plan.trigger.pk, user.pk, showing)


def recent_twin(form: StartForm, user: Any, key: UUID) -> Submission | None:
    """Return a submission of the same answers under another ticket, as after Back in a browser without scripts."""
    recent = Submission.objects.filter(user=user, created_at__gt=timezone.now() - _TWINS_WITHIN)
    return (
        recent.filter(trigger=form.plan.trigger.pk, fingerprint=fingerprint_of(form)).exclude(key=key).first()
    )


def fingerprint_of(form: StartForm) -> UUID:
    """Hash the text that was typed, not its meaning, so that the result survives a change of the form."""
    parts: list[object] = []
    shown = form.data.getlist(SHOWN)  # type: ignore[attr-defined]
    for name in sorted({*form.data, *form.files}):
        if name.partition(".")[0] not in shown:
            continue
        if upload := form.files.get(name):
            content = hashlib.sha256()
            for chunk in upload.chunks():
                content.update(chunk)
            parts += [name, content.hexdigest()]
        elif text := form.data.get(name):
            parts += [name, text]
    return digest(*parts)


def submit(form: StartForm, user: Any, key: UUID) -> Submission:
    """Return the submission with this key: this one, or one that came first. Raises `Refused`."""
    plan, answers, contact = form.plan, form.answers(), form.plan.settings.contact
    contact_id, details = contact and contact.id_in(answers), _details(form, user)
    firing = _firing(plan, user, key, details["title"], answers).prepare()
    with transaction.atomic():
        # The second request of a double click waits here for the first.
        submission, is_new = Submission.objects.get_or_create(key=key, defaults=details)
        if not is_new:
            return submission
        fire([firing])
        [decision] = firing.decisions
        if not decision.failed:
            submission.event_id = decision.first.event if decision.first else decision.case.key
            submission.save(update_fields=["event"])
            if contact_id:
                contact.record(plan, contact_id, answers, str(submission.key))
            return submission
        submission.delete()  # the failed trigger run stays, for the admin; the ticket can be used again
    raise Refused(*decision.problems or [Problem((), _NOT_STARTED)])


def _details(form: StartForm, user: Any) -> dict[str, Any]:
    plan, layout = form.plan, form.layout
    return {
        "user": user,
        "organization_id": plan.organization.pk,
        "trigger_id": plan.trigger.pk,
        "version_id": layout.program.version.pk if layout.program else None,
        "fingerprint": fingerprint_of(form),
        "title": layout.title,
        "summary": summary_of(answers_to(layout.questions, form.answers(), form.notation, plan.zone)),
    }


def _firing(plan: Plan, user: Any, key: UUID, title: str, answers: dict[str, Any]) -> Firing:
    submitter = {"id": user.pk, "username": user.get_username(), "name": name_of(user), "email": user.email}
    event = Incoming(answers, str(key), meta={"submitter": submitter})
    return Firing(plan, plan.new_trigger_run(Cause.SUBMIT, {"form": title}, Actor.of(user)), [event])


def submitter_of(run: Run) -> tuple[int | None, str]:
    """Return who filled in the form behind a run, also if someone else replayed it."""
    event = run.context.get("Event") or {}
    if event.get("kind") == "form" and (submitter := event["meta"].get("submitter")):
        return submitter["id"], submitter["name"]
    return run.started_by_id, run.context.get("started_by") or ""
