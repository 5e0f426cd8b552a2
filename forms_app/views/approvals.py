"""What a person is asked to approve."""

from uuid import UUID
from zoneinfo import ZoneInfo

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_http_methods, require_safe

from fluxo.notation import notation_of
from fluxo.schema.problems import Conflict
from forms_app.access import Person
from forms_app.approvals import answering, approvers
from forms_app.models import Approval, Outcome
from forms_app.start_forms.answers import answers_to, file_named
from forms_app.start_forms.fields import TextField
from forms_app.start_forms.layout import questions_of
from forms_app.views.base import PAGE_SIZE, download, for_people, page
from runs.models import Run
from runs.workflows.program import program


class AnswerForm(forms.Form):
    outcome = forms.ChoiceField(
        choices=[(each.value, each.label) for each in (Outcome.APPROVED, Outcome.REJECTED)]
    )
    comment = TextField(
        required=False, max_length=answering.LONGEST_COMMENT, widget=forms.Textarea({"rows": 3})
    )


@require_safe
@for_people
def index(request: HttpRequest, person: Person) -> HttpResponse:
    answered = "answered" in request.GET
    found = answering.answered_by(person) if answered else answering.waiting_for(person)
    rows = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    return page(
        request,
        "approvals",
        pages=rows,
        approvals=rows,
        answered=answered,
        sends_mail=bool(settings.EMAIL_URL),
    )


def _find(person: Person, key: UUID) -> tuple[Approval, Run]:
    approval = get_object_or_404(answering.visible_to(person), key=key)
    return approval, get_object_or_404(Run.objects.defer("steps"), key=approval.run_id)


@require_http_methods(["GET", "HEAD", "POST"])
@for_people
def detail(request: HttpRequest, person: Person, key: UUID) -> HttpResponse:
    approval, run = _find(person, key)
    form, refusal = AnswerForm(request.POST if request.method == "POST" else None), None
    if form.is_valid():
        outcome = Outcome(form.cleaned_data["outcome"])
        try:
            answering.answer(approval, person.user, outcome, form.cleaned_data["comment"])
        except Conflict as conflict:
            refusal = str(conflict)
        else:
            messages.success(request, f"You {outcome.value} the request.")
            return redirect("approval", key)
    shown = program(run.version_id)
    return page(
        request,
        "approval",
        409 if refusal else 200,
        approval=approval,
        workflow=shown.workflow,
        environment=run.environment,
        answers=answers_to(
            questions_of(shown), run.parameters, notation_of(request), ZoneInfo(run.context["zone"])
        ),
        form=form,
        refusal=refusal,
        barred=approvers.refusal(approval, person.user),
        next_approval=answering.waiting_for(person).exclude(key=key).first(),
    )


@require_safe
@for_people
def file(request: HttpRequest, person: Person, key: UUID, name: str) -> FileResponse:
    _, run = _find(person, key)
    return download(file_named(name, questions_of(program(run.version_id)), run.parameters))
