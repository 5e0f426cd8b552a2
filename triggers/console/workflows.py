"""A workflow's page gets what needs triggers and events: what starts it, samples and its backtest."""

from contextlib import suppress
from typing import Any

import msgspec
from django.contrib import admin
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern
from django.views.decorators.http import require_POST

from fluxo import jsontext
from fluxo.console.editor import Submission
from fluxo.console.scoped import Tool, require
from fluxo.console.site import site
from fluxo.core.models import Organization, Role
from fluxo.schema.problems import Refused
from runs.console.samples import Sample, recent_runs
from runs.console.workflows import WorkflowAdmin
from runs.models import Workflow
from triggers.console import samples, starters
from triggers.insight.workflow_backtest import Report, WorkflowBacktest
from triggers.models import Route

_SECONDS_PER_REQUEST = 1.0
_TRIGGERS_SAMPLED = 5

site.unregister(Workflow)


@admin.register(Workflow, site=site)
class BacktestedWorkflowAdmin(WorkflowAdmin):
    template = "triggers/workflow.html"
    tools = [Tool("Add recipe", "admin:recipes", Role.MANAGE)]

    def details(self, request: HttpRequest, row: Workflow) -> dict[str, Any]:
        return super().details(request, row) | {"starters": starters.of_workflow(row)}

    def sample_choices(self, organization: Organization, given: Submission) -> dict[str, str]:
        blanks = super().sample_choices(organization, given)
        if (workflow := self.saved(organization, given)) is None:
            return blanks
        routes = Route.objects.filter(workflow=workflow).order_by("trigger")
        triggers = list(routes.values_list("trigger", flat=True).distinct()[:_TRIGGERS_SAMPLED])
        return recent_runs(workflow, triggers) | samples.recent_events(triggers, without_run=True) | blanks

    def sample(self, organization: Organization, given: Submission, kind: str, name: str) -> Sample | None:
        if kind == "event" and (case := samples.case_of(organization, name)):
            own = (each.spec.data() for each in case.plan.routes if each.workflow.slug == given.slug)
            return samples.sample_of(case, next(own, {}))
        sample = super().sample(organization, given, kind, name)
        run = sample and sample.past
        # A run keeps only the parts of its event that its version read.
        if sample and run and not run.parent_run and (case := samples.case_of(organization, run.event)):
            event = sample.context["Event"] | {"parent": case.event.parent}
            sample.context |= {"Item": case.event.item, "Event": event}
        return sample

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("<object_id>/backtest/", require_POST(self._backtest), "backtest"),
            *super().get_urls(),
        ]

    def _backtest(self, request: HttpRequest, object_id: str) -> HttpResponse:
        """Do the next part. The browser hands the report back, so the server keeps nothing between requests."""
        workflow = self.find(request, object_id)
        require(request, Role.MANAGE)
        signer, report, total = signing.Signer(salt=f"backtest of {workflow.draft_id}"), Report(), None
        with suppress(signing.BadSignature):  # at first, or after the draft has changed
            total, so_far = jsontext.loads(signer.unsign(request.POST.get("state", "")))
            report = msgspec.convert(so_far, Report)
        try:
            backtest = WorkflowBacktest(workflow, {})
        except Refused as refusal:
            return TemplateResponse(request, "triggers/workflow_backtest.html", {"refusal": refusal})
        total = backtest.runs.count() if total is None else total
        is_complete = backtest.go_on(report, _SECONDS_PER_REQUEST)
        state = None if is_complete else signer.sign(jsontext.dumps([total, report]))
        context = {"report": report, "total": total, "state": state}
        return TemplateResponse(request, "triggers/workflow_backtest.html", context)
