"""The pages of failed runs by cause."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from fluxo.console.pages import page
from fluxo.console.scoped import has_role, require
from fluxo.console.site import site
from fluxo.core.models import Organization, Role
from fluxo.core.uses.consequences import counted
from runs import failures
from runs.models import Run

_CAUSES_SHOWN = 100
_RUNS_SHOWN = 50


class Group(forms.Form):
    workflow = forms.IntegerField(min_value=1, max_value=2**62)
    cause = forms.UUIDField()
    until = forms.DateTimeField()  # what failed after the page was loaded is not retried unseen


def summary(request: HttpRequest, organization: Organization, most: int) -> dict[str, Any]:
    """Return the context of triggers/causes.html."""
    causes, total = failures.causes(organization.pk), Run.objects.failed(organization.pk).count()
    grouped = sum(cause.count for cause in causes)
    return {
        "causes": causes[:most],
        "all_causes": causes,
        "failed_total": total,
        "grouped": grouped if grouped < total else None,
        "may_retry": has_role(request, Role.OPERATE),
    }


@site.page("failed/", "failed-runs")
def all_causes(request: HttpRequest) -> HttpResponse:
    context = summary(request, require(request, Role.VIEW), _CAUSES_SHOWN)
    return page(request, "triggers/failed.html", "Failed runs", **context)


@site.page("failed/<uuid:key>/", "failed-cause")
def one_cause(request: HttpRequest, key: UUID) -> HttpResponse:
    organization = require(request, Role.VIEW)
    context = summary(request, organization, 0)
    if not (cause := next((each for each in context["all_causes"] if each.key == key), None)):
        messages.info(request, "No failed run has that cause any longer.")
        return redirect("admin:failed-runs")
    runs = failures.newest_with(organization.pk, cause, _RUNS_SHOWN).defer("parameters", "context", "steps")
    return page(request, "triggers/failed.html", "Failed runs", **context | {"causes": [cause], "runs": runs})


@site.page("failed/retry/", "retry-cause")
@require_POST
def retry_cause(request: HttpRequest) -> HttpResponse:
    organization, form = require(request, Role.OPERATE), Group(request.POST)
    if not form.is_valid():
        raise Http404
    given, actor = form.cleaned_data, request.user.get_username()
    if count := failures.retry(organization.pk, given["workflow"], given["cause"], given["until"], actor):
        messages.success(request, f"Retried {counted(count, 'run')}.")
    else:
        messages.info(request, "These runs have been retried already.")
    return redirect("admin:index")
