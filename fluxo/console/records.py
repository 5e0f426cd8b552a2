"""Lists and pages of history, which may hold millions of rows: read-only, newest first, never counted."""

from datetime import timedelta
from typing import Any

from django.contrib.admin import SimpleListFilter, display
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from fluxo.console import markup
from fluxo.console.filters import choice_filter
from fluxo.console.paging import InfinitePaginator, RecordList
from fluxo.console.scoped import ScopedAdmin
from fluxo.core.catalog import catalog
from fluxo.db import history

_PERIODS = {"1": "Last hour", "24": "Last day", "168": "Last week"}

EnvironmentFilter = choice_filter(
    "environment", "environment", lambda each: [(slug, slug) for slug in catalog(each.pk).environments]
)


class PeriodFilter(SimpleListFilter):
    title, parameter_name = "time", "hours"
    bounds_the_key = True

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return list(_PERIODS.items())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (hours := self.value()) not in _PERIODS:
            return queryset
        return self.within(queryset, timedelta(hours=int(hours)))

    def within(self, rows: QuerySet[Any], period: timedelta) -> QuerySet[Any]:
        return history.between(rows, timezone.now() - period, None)


class RecordAdmin(ScopedAdmin):
    template = ""
    paginator = InfinitePaginator
    ordering = ["-pk"]
    sortable_by = ()
    show_full_result_count = False

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[RecordList]:
        return RecordList

    def candidates(self, request: HttpRequest) -> QuerySet[Any] | None:
        """Return the rows that an index gives for the request's filters, if they are fewer than all."""
        return None

    def exact_matches(self, request: HttpRequest, text: str) -> list[Any]:
        """Return a few keys that an index gives for a search, however old their rows are."""
        return []

    def details(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        return {}

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        row = self.find(request, object_id)
        return self.show(request, self.template, row, **self.details(request, row))

    @display(description="When")
    def when(self, row: Any) -> str:
        return markup.moment(row.created_at)
