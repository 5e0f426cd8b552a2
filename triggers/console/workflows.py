"""A workflow's page gets its backtest, which needs the events of its runs."""

from contextlib import suppress

import msgspec
from django.contrib import admin
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern
from django.views.decorators.http import require_POST

from fluxo import jsontext
from fluxo.console.scoped import Tool, require
from fluxo.console.site import site
from fluxo.core.models import Role
from fluxo.schema.problems import Refused
from runs.console.workflows import WorkflowAdmin
from runs.models import Workflow
from triggers.insight.workflow_backtest import Report, WorkflowBacktest

_SECONDS_PER_REQUEST = 1.0

site.unregister(Workflow)


@admin.register(Workflow, site=site)
class BacktestedWorkflowAdmin(WorkflowAdmin):
    template = "triggers/workflow.html"
    tools = [Tool("Add recipe", "admin:recipes", Role.MANAGE)]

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
