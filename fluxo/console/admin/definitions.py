from typing import Any

from django.contrib.admin import register
from django.http import HttpRequest

from fluxo.console.editor import DefinitionAdmin, Layout
from fluxo.console.scoped import Tool
from fluxo.console.site import site
from fluxo.core.models import DataType, Environment, Role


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
