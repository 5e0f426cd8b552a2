"""Showing and sending a start form."""

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods

from fluxo.core.catalog import find_organization
from fluxo.core.definitions import cache
from fluxo.schema import specs
from fluxo.schema.problems import Refused
from forms_app import submissions
from forms_app.access import Person
from forms_app.models import Submission
from forms_app.start_forms import uploads
from forms_app.start_forms.form import EDITION, LANGUAGE, TICKET, StartForm
from forms_app.start_forms.layout import MAX_FILES_SIZE, layout_of
from forms_app.start_forms.notation import notation_for, notation_of
from forms_app.views.base import notice, page, signed_in
from triggers.pipeline import Plan, plan_named

_MAX_BODY = MAX_FILES_SIZE + 3 * 1024**2  # the rest is room for text
_CHANGED = "This form changed while you had it open, so nothing was sent. Check it, and submit it again."
_SENT_BEFORE = "You already sent this form with other answers. Submit it again to send these as a new one."


@csrf_exempt  # the check reads the whole body, so it comes after those that need none of it
@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def start_form(request: HttpRequest, person: Person, org: str, slug: str) -> HttpResponseBase:
    cache.refresh()
    organization = find_organization(org)
    plan = (
        plan_named(organization.pk, slug)
        if organization and organization.pk in person.organizations
        else None
    )
    if plan is None or plan.kind.name != "form":
        raise Http404
    if not person.may_submit(plan):
        advice = "An administrator can add you, or one of your groups, to its submitters."
        return notice(request, 403, "You may not submit this form", advice)
    if (length := request.META.get("CONTENT_LENGTH", "")).isdecimal() and int(length) > _MAX_BODY:
        advice = f"The files of one form can be {specs.write_size(MAX_FILES_SIZE)} together. Go back, and choose less."
        return notice(request, 413, "That is too much to send", advice)
    return (_receive if request.method == "POST" else _open)(request, person, plan)


@csrf_protect
def _open(request: HttpRequest, person: Person, plan: Plan) -> HttpResponse:
    layout = layout_of(plan)
    if layout.closed_because:
        return notice(request, 409, layout.title, f"This form is closed: {layout.closed_because}.")
    return page(request, "form", form=StartForm(plan, layout, notation_of(request)))


@csrf_protect
def _receive(request: HttpRequest, person: Person, plan: Plan) -> HttpResponse:
    user, layout, data = person.user, layout_of(plan), request.POST
    notation = notation_for(data.get(LANGUAGE, "")) or notation_of(request)
    sent = StartForm(plan, layout, notation, data, uploads.files_of(request, user), data.get(TICKET))
    # First, so that a resend gets its confirmation whatever has happened to the form since.
    if earlier := Submission.objects.filter(key=submissions.key_of(sent, user)).first():
        return _confirm(request, person, sent, earlier)
    if layout.closed_because:
        closed = f"Nothing was sent. This form is closed: {layout.closed_because}."
        return _reopen(request, person, sent, closed, sent.ticket)
    if data.get(EDITION) != str(layout.edition):
        return _reopen(request, person, sent, _CHANGED, sent.ticket)
    if sent.is_valid():
        try:
            return _confirm(request, person, sent, submissions.submit(sent, user))
        except Refused as refusal:
            for problem in refusal.problems:
                sent.add_problem(problem)
    sent.kept_files = uploads.keep(sent, user)
    return page(request, "form", form=sent)


def _confirm(request: HttpRequest, person: Person, sent: StartForm, submission: Submission) -> HttpResponse:
    if submission.fingerprint != submissions.fingerprint_of(sent):
        return _reopen(request, person, sent, _SENT_BEFORE, ticket=None)
    return redirect("submission", submission.key)


def _reopen(
    request: HttpRequest, person: Person, sent: StartForm, why: str, ticket: str | None
) -> HttpResponse:
    """Return today's form, with the answers that fit it."""
    sent.full_clean()
    form = StartForm(sent.plan, sent.layout, sent.notation, ticket=ticket)
    dropped, form.kept_files = form.take_over(sent), uploads.keep(sent, person.user)
    return page(request, "form", form=form, why_reopened=why, dropped=dropped)
