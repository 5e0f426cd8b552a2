"""List filters with given choices. Django's own would scan the table and offer all organizations' values."""

from collections.abc import Callable, Iterable
from typing import Any

from django.contrib.admin import SimpleListFilter
from django.db.models import QuerySet
from django.http import HttpRequest

from fluxo.console import markup
from fluxo.console.site import current_organization
from fluxo.core.models import Organization

Choices = Callable[[Organization], Iterable[tuple[Any, str]]]
_MOST_LINKS = 25


class ChoiceFilter(SimpleListFilter):
    """Many choices are a drop-down, where a few are links."""

    lookup: str
    offered: Choices

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[Any, str]]:
        organization = current_organization(request)
        return list(type(self).offered(organization)) if organization else []

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (value := self.value()) is None:
            return queryset
        is_offered = any(str(choice) == value for choice, _ in self.lookup_choices)
        return queryset.filter(**{self.lookup: value}) if is_offered else queryset.none()

    @property
    def template(self) -> str:  # type: ignore[override]
        return "admin/filter.html" if len(self.lookup_choices) <= _MOST_LINKS else "console/long_filter.html"

    def choices(self, changelist: Any) -> Any:
        links = super().choices(changelist)
        return links if len(self.lookup_choices) <= _MOST_LINKS else [next(links)]

    @property
    def options(self) -> str:
        return markup.options([("", "All"), *self.lookup_choices], self.value() or "")


def choice_filter(name: str, title: str, choices: Choices, lookup: str = "") -> type[ChoiceFilter]:
    members = {"title": title, "parameter_name": name, "lookup": lookup or name, "offered": choices}
    return type("ChoiceFilter", (ChoiceFilter,), members)
