"""The API of a workflow's backtest."""

from rest_framework.request import Request
from rest_framework.response import Response

from fluxo.api.base import OrganizationView, documented
from fluxo.core.models import Role
from runs.workflows.section import Workflows
from triggers.api.insight import BacktestRequest, BacktestSerializer
from triggers.insight.workflow_backtest import Report, WorkflowBacktest


class Backtest(OrganizationView):
    write_role = Role.MANAGE

    @documented("backtest_workflow", BacktestSerializer, body=BacktestRequest)
    def post(self, request: Request, org: str, slug: str) -> Response:
        """Run the draft, with these changes, over past runs and their recorded results. Changes and sends nothing."""
        workflow = self.find(Workflows().rows(self.organization), slug=slug)
        backtest = WorkflowBacktest(workflow, self.read(BacktestRequest, request.data)["changes"])
        backtest.go_on(report := Report())
        return Response(BacktestSerializer(report).data)
