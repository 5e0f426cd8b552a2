"""Which questions a form asks. It knows nothing of HTML."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal
from uuid import UUID

from django.conf import settings

from fluxo import jsontext
from fluxo.core.catalog import catalog
from fluxo.db.keys import digest
from fluxo.schema.types import BUILT_IN, Types
from runs.workflows.program import Program
from runs.workflows.spec import FormField, Parameter
from triggers.pipeline.plans import Plan, RoutePlan

Shape = Literal["text", "number", "integer", "boolean", "date", "datetime", "choice", "file", "lines"]

DEFAULT_FILE_SIZE = 5 * 1024**2
MAX_FILES_SIZE = 50 * 1024**2  # of one submit
MAX_LINES = 100
_OWN_FIELDS = 10  # that every form sends, such as its ticket
_BY_FORMAT: dict[str, Shape] = {"date": "date", "date-time": "datetime"}
_BY_TYPE: dict[str, Shape] = {"number": "number", "integer": "integer", "boolean": "boolean"}


@dataclass(frozen=True)
class Question:
    field: FormField
    parameter: Parameter
    schema: dict[str, Any]  # of its type, with the parameter's own rules
    shape: Shape | None  # None if no field can hold it, such as an object
    columns: tuple["Question", ...] = ()  # what each of its lines asks

    @property
    def name(self) -> str:
        return self.field.parameter

    @property
    def label(self) -> str:
        return self.field.label or as_words(self.name)

    @property
    def max_size(self) -> int:
        return self.field.max_size or DEFAULT_FILE_SIZE

    @property
    def takes_files(self) -> bool:
        return self.shape == "file" or any(each.takes_files for each in self.columns)

    @property
    def is_plain_list(self) -> bool:
        """Say whether a line is one value, such as a file, and not an object."""
        return [each.name for each in self.columns] == [""]

    @property
    def fewest(self) -> int:
        return int(self.schema.get("minItems", 0))

    def answer(self, typed: Any) -> Any:
        return self.parameter.default if typed is None else typed


def as_words(name: str) -> str:
    """DueDate and due_date are both "Due date"."""
    words = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda start: f" {start[0].lower()}", name)
    words = words.replace("_", " ").strip()
    return words[:1].upper() + words[1:]


def question_for(field: FormField, parameter: Parameter, types: Types) -> Question:
    question = _question(field, parameter, parameter.json_schema, types)
    if question.schema.get("type") == "array" and (columns := _columns(question, types)):
        return replace(question, shape="lines", columns=columns)
    return question


def _question(field: FormField, parameter: Parameter, own: dict[str, Any], types: Types) -> Question:
    of_type = types.resolve(own)
    schema = {keyword: rule for keyword, rule in (of_type | own).items() if keyword != "$ref"}
    return Question(field, parameter, schema, "file" if of_type is BUILT_IN["File"] else _shape(schema))


def _columns(question: Question, types: Types) -> tuple[Question, ...]:
    """Return what a line asks, or nothing if a line needs something that no field can hold."""
    items = question.schema.get("items")
    if not (line := types.resolve(items)):
        return ()
    if line is BUILT_IN["File"] or "properties" not in line:
        required, properties = [""], {"": items}
    else:
        required, properties = line.get("required", []), line["properties"]
    found = [
        _column(question, name, own, name in required, types)
        for name, own in properties.items()
        if isinstance(own, dict)
    ]
    columns = tuple(each for each in found if each.shape)
    return columns if {each.name for each in columns} >= set(required) else ()


def _column(of: Question, name: str, own: dict[str, Any], required: bool, types: Types) -> Question:
    # A property's name need not be a parameter's, so these are not validated.
    said = types.resolve(own) | own
    label = own.get("title") or (None if name else of.label)
    field = FormField.model_construct(
        parameter=name, label=label, help=own.get("description"), max_size=of.field.max_size
    )
    parameter = Parameter.model_construct(type="Any", optional=not required, default=said.get("default"))
    if isinstance(declared := said.get("type"), list) and len(kinds := set(declared) - {"null"}) == 1:
        own = own | {"type": kinds.pop()}
    return _question(field, parameter, own, types)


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

    def most_lines(self, question: Question) -> int:
        """Django refuses a post with too many fields or files, whole, so all lists together must stay below that."""
        columns = [column for each in self.questions for column in each.columns]
        files = sum(each.shape == "file" for each in columns)
        room_for_fields = settings.DATA_UPLOAD_MAX_NUMBER_FIELDS - _OWN_FIELDS - 3 * len(self.questions)
        room_for_files = settings.DATA_UPLOAD_MAX_NUMBER_FILES - sum(
            each.shape == "file" for each in self.questions
        )
        # A line also sends its number, and a box for each file that was kept.
        per_line = len(columns) + files + sum(bool(each.columns) for each in self.questions)
        limits = (room_for_fields // per_line, room_for_files // max(files, 1), MAX_LINES)
        return int(min(question.schema.get("maxItems", MAX_LINES), *limits))


def shown_route(plan: Plan) -> RoutePlan | None:
    """Return the first route to a workflow, whose form is shown. A route's own steps have no form."""
    return next((route for route in plan.routes if not route.workflow.inline), None)


def layout_of(plan: Plan) -> Layout:
    route = shown_route(plan)
    program = route.program if route else None
    form = program.content.form if program else None
    questions = _asked(route, program) if route and program else []
    versions = [each.program and each.program.version.pk for each in plan.routes]
    rules = jsontext.dumps([(each.name, each.schema) for own in questions for each in (own, *own.columns)])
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
