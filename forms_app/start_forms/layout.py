"""Which questions a form asks. It knows nothing of HTML."""

import re
from dataclasses import dataclass
from typing import Any, Literal
from uuid import UUID

from fluxo import jsontext
from fluxo.core.catalog import catalog
from fluxo.db.keys import digest
from fluxo.schema.types import BUILT_IN, Types
from runs.workflows.program import Program
from runs.workflows.spec import FormField, Parameter
from triggers.pipeline.plans import Plan, RoutePlan

Shape = Literal["text", "number", "integer", "boolean", "date", "datetime", "choice", "file"]

DEFAULT_FILE_SIZE = 5 * 1024**2
MAX_FILES_SIZE = 50 * 1024**2  # of one submit
_BY_FORMAT: dict[str, Shape] = {"date": "date", "date-time": "datetime"}
_BY_TYPE: dict[str, Shape] = {"number": "number", "integer": "integer", "boolean": "boolean"}


@dataclass(frozen=True)
class Question:
    field: FormField
    parameter: Parameter
    schema: dict[str, Any]  # of its type, with the parameter's own rules
    shape: Shape | None  # None if no field can hold it, such as a list

    @property
    def name(self) -> str:
        return self.field.parameter

    @property
    def label(self) -> str:
        """Return the label. By default it is the name as words: DueDate and due_date are both "Due date"."""
        words = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda start: f" {start[0].lower()}", self.name)
        words = words.replace("_", " ").strip()
        return self.field.label or words[:1].upper() + words[1:]

    @property
    def max_size(self) -> int:
        return self.field.max_size or DEFAULT_FILE_SIZE


def question_for(field: FormField, parameter: Parameter, types: Types) -> Question:
    of_type = types.resolve({"$ref": parameter.type})
    schema = {
        keyword: rule for keyword, rule in (of_type | parameter.json_schema).items() if keyword != "$ref"
    }
    return Question(field, parameter, schema, "file" if of_type is BUILT_IN["File"] else _shape(schema))


def _shape(schema: dict[str, Any]) -> Shape | None:
    if "enum" in schema:
        return "choice"
    if (declared := schema.get("type", "string")) == "string" and "properties" not in schema:
        return _BY_FORMAT.get(schema.get("format", ""), "text")
    return _BY_TYPE.get(str(declared))


def listed_fields(program: Program) -> list[FormField]:
    return program.content.form.fields if program.content.form else []


def questions_of(program: Program) -> list[Question]:
    """Return the start form's questions, or else one for each parameter."""
    parameters, types = program.content.parameters, catalog(program.workflow.organization_id).types
    fields = listed_fields(program) or [FormField(parameter=name) for name in parameters]
    return [question_for(field, parameters[field.parameter], types) for field in fields]


@dataclass(frozen=True)
class Layout:
    title: str
    description: str
    program: Program | None
    questions: list[Question]
    edition: UUID  # changes with anything that changes what a submit would mean
    closed_because: str | None


def shown_route(plan: Plan) -> RoutePlan | None:
    """Return the first route to a workflow, whose form is shown. A route's own steps have no form."""
    return next((route for route in plan.routes if not route.workflow.inline), None)


def layout_of(plan: Plan) -> Layout:
    route = shown_route(plan)
    program = route.program if route else None
    form = program.content.form if program else None
    questions = _asked(route, program) if route and program else []
    versions = [each.program and each.program.version.pk for each in plan.routes]
    rules = jsontext.dumps([(question.name, question.schema) for question in questions])
    return Layout(
        title=(form and form.title) or plan.spec.name or str(route.workflow if route else plan.trigger),
        description=(form and form.description) or "",
        program=program,
        questions=questions,
        edition=digest(plan.spec.environment, versions, rules),
        closed_because=_why_closed(plan, route),
    )


def _asked(route: RoutePlan, program: Program) -> list[Question]:
    """What the route fills in is asked only if the start form lists it."""
    filled = set() if listed_fields(program) else set_by(route)
    return [each for each in questions_of(program) if each.shape and each.name not in filled]


def set_by(route: RoutePlan) -> set[str]:
    named = [name for name, value in route.spec.parameters.items() if value is not None]
    return {*named, *filter(None, [route.spec.parameter])}


def _why_closed(plan: Plan, route: RoutePlan | None) -> str | None:
    if not plan.trigger.enabled:
        return "its trigger is disabled"
    if route and not route.program:
        return "its workflow is not published yet"
    if plan.routes and not any(each.workflow.active for each in plan.routes):
        return "its workflow is not active"
    return None
