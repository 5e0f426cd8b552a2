"""Make a copy: the editor for a new entry, filled in from another. Nothing is stored until it is saved."""

from itertools import count
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern

from fluxo.console.editor import DefinitionAdmin
from fluxo.console.scoped import require
from fluxo.core.models import Role


class CopyableAdmin(DefinitionAdmin):
    def copy_of(self, row: Any) -> dict[str, Any]:
        """Return the definition that a copy starts from. Saving it as it is must start nothing."""
        name = row.definition.get("name")
        return dict(row.definition) | ({"name": f"{name[:190]} (copy)"} if name else {})

    def copy_note(self, row: Any) -> str:
        """Say how the copy differs."""
        raise NotImplementedError

    def details(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        return super().details(request, row) | {"may_copy": True}

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<object_id>/copy/", self.copy_view, "copy"), *super().get_urls()]

    def copy_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row, organization = self.find(request, object_id), require(request, Role.MANAGE)
        # A removed entry's slug would bring back its history and its memory of events.
        taken = set(self.section.stored().filter(organization=organization).values_list("slug", flat=True))
        slugs = (f"{row.slug[:85]}-copy{f'-{n}' * (n > 1)}" for n in count(1))
        response = self.edit(
            request, None, next(each for each in slugs if each not in taken), self.copy_of(row)
        )
        if context := getattr(response, "context_data", None):
            context |= {"title": f"Copy of {row}", "copy_note": self.copy_note(row)}
        return response
