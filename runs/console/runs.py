from typing import Any
from uuid import UUID

from django.contrib.admin import display, register
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern

from fluxo.console import markup
from fluxo.console.filters import choice_filter
from fluxo.console.operations import Operation, page_of
from fluxo.console.records import EnvironmentFilter, PeriodFilter, RecordAdmin
from fluxo.console.scoped import Tool, require
from fluxo.console.site import site
from fluxo.core.models import Role
from fluxo.db.keys import short
from runs import control, search
from runs.console import course, files, run_page
from runs.models import Run, Status
from runs.workflows.section import Workflows

_MOST_SORTED = 1000


def _if_few(runs: QuerySet[Run]) -> QuerySet[Run] | None:
    """Their indexes are not in the list's order. A few can be sorted, and many are soon found without one."""
    keys = list(runs.values_list("pk", flat=True)[:_MOST_SORTED])
    return Run.objects.filter(pk__in=keys) if len(keys) < _MOST_SORTED else None


@register(Run, site=site)
class RunAdmin(RecordAdmin):
    template = "runs/run.html"
    list_display = ["run", "when", "workflow", "origin_slug", "environment", "state", "person"]
    list_filter = [
        choice_filter("status", "status", lambda _: Status.choices),
        choice_filter("workflow", "workflow", lambda each: Workflows().rows(each).values_list("pk", "slug")),
        EnvironmentFilter,
        PeriodFilter,
    ]
    list_select_related = ()
    search_fields = ["parameters"]
    search_help_text = "Any text in the parameters or the steps"
    tools = [Tool("Retry failed runs…", "admin:retry-runs", Role.OPERATE)]
    operations = [
        Operation(
            "retry",
            "Retry from the failed step",
            lambda request, run: control.retry(run.key, request.user.get_username()),
            "retried",
            lambda run: run.status == Status.FAILED,
        ),
        Operation(
            "cancel",
            "Cancel",
            lambda request, run: control.cancel(run.key, request.user.get_username()),
            "cancelled",
            lambda run: not run.finished_at,
        ),
    ]
    empty_hint = (
        "A run appears when a trigger starts a workflow. Try Start now on a timer, or call a webhook."
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        runs = super().get_queryset(request).defer("parameters", "context", "steps")
        return runs.prefetch_related("workflow", "started_by")

    def candidates(self, request: HttpRequest) -> QuerySet[Run] | None:
        organization, status = require(request, Role.VIEW).pk, request.GET.get("status")
        if status in (Status.QUEUED, Status.RUNNING, Status.WAITING):
            return _if_few(Run.objects.unfinished(organization))
        return _if_few(Run.objects.failed(organization)) if status == Status.FAILED else None

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Run], search_term: str) -> Any:
        return search.runs_containing(queryset, search_term) if search_term else queryset, False

    def run(self, row: Run) -> str:
        return str(row)

    @display(description="Trigger")
    def origin_slug(self, row: Run) -> str:
        return row.origin

    @display(description="Status")
    def state(self, row: Run) -> str:
        return markup.badge(row.status)

    @display(description="Started by")
    def person(self, row: Run) -> str:
        return str(row.started_by or "")

    def details(self, request: HttpRequest, row: Run) -> dict[str, Any]:
        return run_page.context(request, row, self.starter(row)) | files.listed(row)

    def starter(self, row: Run) -> dict[str, Any]:
        """Return what stands at the top of the diagram."""
        if row.parent_run:
            url, title = page_of(Run, row.parent_run), f"Run {short(row.parent_run)}"
            return {"title": title, "kind": "Parent run", "icon": "account_tree", "url": url}
        return {"title": row.origin}

    def get_urls(self) -> list[URLPattern]:
        def download(request: HttpRequest, object_id: str, file: UUID | int) -> Any:
            return files.download_of(self.find(request, object_id), file)

        def state(request: HttpRequest, object_id: str) -> HttpResponse:
            return HttpResponse(course.state_of(self.find(request, object_id)), content_type="text/plain")

        routes = (
            self.route(f"<object_id>/files/<{kind}:file>", download, "file") for kind in ("uuid", "int")
        )
        return [*routes, self.route("<object_id>/state/", state, "state"), *super().get_urls()]
