"""Showing and sending a start form. Its submission is its receipt, so it needs no other against repeats."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect
from django.utils.datastructures import MultiValueDict
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods

from fluxo.console.guards import tickets
from fluxo.core.catalog import find_organization
from fluxo.core.definitions import cache
from fluxo.notation import notation_for, notation_of
from fluxo.schema.problems import Refused
from forms_app import submissions
from forms_app.access import Person
from forms_app.models import Submission
from forms_app.start_forms import drafts, lines, reopening, uploads
from forms_app.start_forms.form import EDITION, LANGUAGE, TOO_MUCH, StartForm
from forms_app.start_forms.layout import MAX_FILES_SIZE, layout_of
from forms_app.views.base import notice, page
from triggers.pipeline import Plan, plan_named

_MAX_BODY = MAX_FILES_SIZE + 3 * 1024**2  # the rest is room for text
_ON_PURPOSE = "fluxo.again"
_CHANGED = "This form changed while you had it open, so nothing was sent. Check it, and submit it again."
_SENT_OTHER = "You already sent this form with other answers. Submit it again to send these as a new one."
_SENT_SAME = (
    "You already sent these answers a moment ago. Submit them again only if you mean to send them twice."
)
_SESSION_ENDED = "Your session had ended, so nothing was sent. Sign in, and your answers are there again."
_SIGNED_IN_AGAIN = (
    "Nothing was sent, because your session had ended. Check your answers, and submit them again."
)


@csrf_exempt  # the check reads the whole body, so it comes after those that need none of it
@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def start_form(request: HttpRequest, org: str, slug: str) -> HttpResponseBase:
    if (length := request.META.get("CONTENT_LENGTH", "")).isdecimal() and int(length) > _MAX_BODY:
        return notice(request, 413, "That is too much to send", f"{TOO_MUCH} Go back, and choose less.")
    if not request.user.is_authenticated:
        return _ask_to_sign_in(request, org, slug)
    person = Person(request.user)
    if (plan := _find(person, org, slug)) is None:
        raise Http404
    if not person.may_submit(plan):
        advice = "An administrator can add you, or one of your groups, to its submitters."
        return notice(request, 403, "You may not submit this form", advice)
    if request.method != "POST":
        return _open(request, plan)
    response = _receive(request, plan)
    # Signing in again, in another tab, makes the page's CSRF token invalid.
    if response.status_code == 403 and drafts.reader_of(request.POST) == request.user:
        return _reopen(request, _sent(request, plan, request.user), _SIGNED_IN_AGAIN, status=403)
    return response


def _find(person: Person, org: str, slug: str) -> Plan | None:
    cache.refresh()
    organization = find_organization(org)
    is_own = organization and organization.pk in person.organizations
    plan = plan_named(organization.pk, slug) if organization and is_own else None
    return plan if plan and plan.kind.name == "form" else None


def _ask_to_sign_in(request: HttpRequest, org: str, slug: str) -> HttpResponse:
    if reader := drafts.reader_of(request.POST):
        person = Person(reader)
        if (plan := _find(person, org, slug)) and person.may_submit(plan):
            drafts.keep(_sent(request, plan, reader), reader)
            messages.warning(request, _SESSION_ENDED)
    return redirect_to_login(request.get_full_path())


def _sent(request: HttpRequest, plan: Plan, user: Any, draft: QueryDict | None = None) -> StartForm:
    data, files = (request.POST, request.FILES) if draft is None else (draft, MultiValueDict())
    notation = notation_for(data.get(LANGUAGE, "")) or notation_of(request)
    return StartForm(plan, layout_of(plan), notation, data, uploads.with_kept(data, files, user))


@csrf_protect
def _open(request: HttpRequest, plan: Plan) -> HttpResponse:
    if draft := drafts.find(plan, request.user):
        return _reopen(request, _sent(request, plan, request.user, draft), _SIGNED_IN_AGAIN)
    layout = layout_of(plan)
    if layout.closed_because:
        return notice(request, 409, layout.title, f"This form is closed: {layout.closed_because}.")
    return _show(request, StartForm(plan, layout, notation_of(request)))


@csrf_protect
def _receive(request: HttpRequest, plan: Plan) -> HttpResponse:
    user, data, sent = request.user, request.POST, _sent(request, plan, request.user)
    key = submissions.key_of(plan, user, (tickets.sent(request) or tickets.Ticket()).showing)
    drafts.forget(plan, user)
    # First, so that a resend gets its confirmation whatever has happened to the form since.
    if earlier := Submission.objects.filter(key=key).first():
        return _confirm(request, sent, earlier)
    if closed_because := sent.layout.closed_because:
        return _reopen(request, sent, f"Nothing was sent. This form is closed: {closed_because}.")
    if data.get(EDITION) != str(sent.layout.edition):
        return _reopen(request, sent, _CHANGED)
    if lines.ADD in data or lines.REMOVE in data:
        for name in [name for name in sent.errors if name not in sent.files]:
            del sent.errors[name]
    elif sent.is_valid():
        if _ON_PURPOSE not in data and (twin := submissions.recent_twin(sent, user, key)):
            return _reopen(request, sent, _SENT_SAME, earlier=twin)
        try:
            return _confirm(request, sent, submissions.submit(sent, user, key))
        except Refused as refusal:
            for problem in refusal.problems:
                sent.add_problem(problem)
    return _show(request, sent)


def _confirm(request: HttpRequest, sent: StartForm, submission: Submission) -> HttpResponse:
    if submission.fingerprint != submissions.fingerprint_of(sent):
        return _reopen(request, sent, _SENT_OTHER, earlier=submission)
    return redirect("submission", submission.key)


def _reopen(request: HttpRequest, sent: StartForm, why: str, **context: Any) -> HttpResponse:
    """Show today's form with all that was typed, and the errors of what no longer fits."""
    form = reopening.with_new_fields(sent)
    return _show(request, form, why_reopened=why, leftovers=list(reopening.leftovers(form)), **context)


def _show(request: HttpRequest, form: StartForm, **context: Any) -> HttpResponse:
    if form.is_bound:
        form.kept_files = uploads.keep(form, request.user)
    return page(request, "form", form=form, reader=drafts.signed_id(request.user), **context)
