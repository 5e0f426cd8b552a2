"""What a person has sent."""

from typing import Any
from uuid import UUID

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from fluxo.core.access import may
from fluxo.core.models import Role
from fluxo.notation import notation_of
from forms_app.access import Person
from forms_app.models import Submission
from forms_app.progress import progress_of
from forms_app.start_forms.answers import answers_to, file_named
from forms_app.start_forms.layout import Question, questions_of
from forms_app.views.base import PAGE_SIZE, download, for_people, page
from runs.models import Run
from runs.workflows.program import program
from triggers.models import Event
from triggers.pipeline import plan_of


def sent_by(person: Person) -> QuerySet[Submission]:
    """Return this person's submissions, newest first."""
    own = Submission.objects.filter(user=person.user, organization__in=list(person.organizations))
    return own.select_related("organization").order_by("-created_at", "key")


def _questions(submission: Submission) -> list[Question]:
    return questions_of(program(submission.version_id)) if submission.version_id else []


def _values(submission: Submission) -> dict[str, Any]:
    assert submission.event_id  # set in the transaction that stores it
    event = Event.objects.filter(key=submission.event_id).first()
    return (event and event.item) or {}


@require_safe
@for_people
def index(request: HttpRequest, person: Person) -> HttpResponse:
    rows = Paginator(sent_by(person), PAGE_SIZE).get_page(request.GET.get("page"))
    return page(request, "submissions", pages=rows, submissions=progress_of(list(rows)))


@require_safe
@for_people
def detail(request: HttpRequest, person: Person, key: UUID) -> HttpResponse:
    submission = get_object_or_404(sent_by(person), key=key)
    [progress], plan = progress_of([submission]), plan_of(submission.trigger_id)
    is_open = plan.kind.name == "form" and plan.trigger.enabled and person.may_submit(plan)
    sees_runs = progress.run and may(person.user, Role.VIEW, submission.organization_id)
    return page(
        request,
        "submission",
        submission=submission,
        progress=progress,
        answers=answers_to(_questions(submission), _values(submission), notation_of(request), plan.zone),
        form_url=is_open and plan.kind.open_url(plan),
        run_url=sees_runs and Run(key=progress.run).url,
    )


@require_safe
@for_people
def state(request: HttpRequest, person: Person, key: UUID) -> HttpResponse:
    """Render the part of the page that changes, which the page fetches again and again."""
    submission = get_object_or_404(sent_by(person), key=key)
    return page(request, "parts/progress", submission=submission, progress=progress_of([submission])[0])


@require_safe
@for_people
def file(request: HttpRequest, person: Person, key: UUID, name: str) -> FileResponse:
    submission = get_object_or_404(sent_by(person), key=key)
    return download(file_named(name, _questions(submission), _values(submission)))
