"""Pages through history by key. A filter that no index serves gets a limited time, and says how far it came."""

import time
from typing import Any

from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest
from unfold import paginator
from unfold.views import ChangeList

BEFORE, FURTHER = "before", "further"
SECONDS, SECONDS_ON_REQUEST = 0.06, 10.0
FIRST_STRETCH = 500


class InfinitePaginator(paginator.InfinitePaginator):
    """Unfold hides the number of results only for a class of this name."""

    template_name = "console/paging.html"


class RecordList(ChangeList):
    """Reads stretches of the admin's `candidates`, newest first, until the page is full or the time is up."""

    next_before: Any = None  # where the next page goes on
    stopped_early = False

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        return {
            key: value
            for key, value in super().get_filters_params(params).items()
            if key not in (BEFORE, FURTHER)
        }

    def get_query_string(self, new_params: Any = None, remove: Any = None) -> str:
        return str(super().get_query_string({BEFORE: None, FURTHER: None} | (new_params or {}), remove))

    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        for name in (BEFORE, FURTHER):  # so that a new search starts at the newest
            self.params.pop(name, None)
            self.filter_params.pop(name, None)
        try:
            self.before = self.opts.pk.to_python(request.GET.get(BEFORE))
        except ValidationError:
            raise IncorrectLookupParameters from None
        seconds = SECONDS_ON_REQUEST if FURTHER in request.GET else SECONDS
        self.result_list = self._read(request, time.monotonic() + seconds)
        if self.stopped_early and self.query and not self.before:
            exact = self.model_admin.exact_matches(request, self.query)
            self.result_list += self.queryset.filter(pk__in=exact, pk__lt=self.next_before)

    def _read(self, request: HttpRequest, deadline: float) -> list[Any]:
        narrowed = self.model_admin.candidates(request)
        candidates = (self.root_queryset if narrowed is None else narrowed).order_by("-pk")
        for spec in self.filter_specs:
            if getattr(spec, "bounds_the_key", False):
                candidates = spec.queryset(request, candidates)
        rows, size, self.next_before = list[Any](), FIRST_STRETCH, self.before
        while True:
            began, keys = time.monotonic(), self._rest(candidates).values_list("pk", flat=True)
            last = next(iter(keys[size - 1 : size]), None)
            stretch = self._rest(self.queryset).filter(**{"pk__gte": last} if last else {})
            stretch = stretch if narrowed is None and last else stretch.filter(pk__in=keys[:size])
            rows += stretch[: self.list_per_page + 1 - len(rows)]
            if len(rows) > self.list_per_page:
                self.next_before = rows[-2].pk
                return rows[:-1]
            self.next_before, now = last, time.monotonic()
            if last is None or now > deadline:
                self.stopped_early = last is not None
                return rows
            # As many as the time that is left allows, judging by this stretch.
            size = max(FIRST_STRETCH, int(size * min(8, (deadline - now) / (now - began))))

    def _rest(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return rows.filter(pk__lt=self.next_before) if self.next_before else rows

    @property
    def reached(self) -> Any:
        """Return the oldest row that was looked at."""
        return self.root_queryset.filter(pk=self.next_before).first()

    @property
    def newest_url(self) -> str:
        return self.get_query_string()

    @property
    def next_url(self) -> str:
        return self.get_query_string({BEFORE: self.next_before, FURTHER: 1 if self.stopped_early else None})
