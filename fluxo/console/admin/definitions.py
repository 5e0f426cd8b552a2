from typing import Any

from django.contrib.admin import display, register
from django.http import HttpRequest

from fluxo.console import markup
from fluxo.console.editor import DefinitionAdmin, Layout
from fluxo.console.records import RecordAdmin
from fluxo.console.scoped import Tool, choice_filter
from fluxo.console.site import site
from fluxo.core.definitions.sections import in_order
from fluxo.core.models import Change, DataType, Environment, Role


@register(Environment, site=site)
class EnvironmentAdmin(DefinitionAdmin):
    list_display = ["name", "variables"]
    empty_hint = "Every trigger lives in an environment. Add one, such as Production."

    def variables(self, row: Environment) -> str:
        return ", ".join(row.definition.get("variables", {}))


@register(DataType, site=site)
class TypeAdmin(DefinitionAdmin):
    list_display = ["name", "properties"]
    tools = [Tool("From example", "type-from-example", Role.MANAGE)]
    empty_hint = "A type says what a workflow's parameter must look like. Add one, or start from an example."

    def properties(self, row: DataType) -> str:
        return ", ".join(row.definition.get("properties", {}))

    def layout(self, request: HttpRequest, definition: dict[str, Any]) -> Layout:
        return Layout({"x-widget": "type", "x-choices": "types"})


@register(Change, site=site)
class ChangeAdmin(RecordAdmin):
    template = "console/change.html"
    list_display = ["changed", "section", "slug", "summary", "actor"]
    list_filter = [
        choice_filter("section", "section", lambda _: [(each.name, each.name) for each in in_order()])
    ]
    search_fields = ["slug", "actor"]
    empty_hint = "Every change to a definition is listed here, with who made it."

    @display(description="When")
    def changed(self, row: Change) -> str:
        return markup.moment(row.at)

    def details(self, request: HttpRequest, row: Change) -> dict[str, Any]:
        earlier = self.get_queryset(request).filter(section=row.section, slug=row.slug, pk__lt=row.pk).first()
        return {"difference": markup.difference(earlier and earlier.definition, row.definition)}
