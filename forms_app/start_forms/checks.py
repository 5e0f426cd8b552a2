"""Checks on saving that the form can give every route the parameters that it needs."""

from collections import Counter
from collections.abc import Iterator

from fluxo.schema import specs
from fluxo.schema.problems import Problem
from forms_app.start_forms.layout import (
    MAX_FILES_SIZE,
    Question,
    layout_of,
    listed_fields,
    questions_of,
    set_by,
    shown_route,
)
from triggers.pipeline.plans import Plan, RoutePlan

_SHAPES_BY_WIDGET = {"textarea": ("text",), "select": ("choice", "boolean"), "radio": ("choice", "boolean")}


def problems(plan: Plan) -> Iterator[Problem]:
    shown, asked = shown_route(plan), {question.name for question in layout_of(plan).questions}
    if not (shown and shown.program):
        return
    listed = questions_of(shown.program) if listed_fields(shown.program) else []
    for fault in _faults(listed):
        yield Problem(("routes", shown.position), f"The start form of {shown.workflow.slug} {fault}.")
    for route in plan.routes:
        for name in _missing(route, asked | {question.name for question in listed}):
            yield Problem(
                ("routes", route.position),
                f"{route.workflow.slug} needs its parameter {name}, and the form has no field for it. "
                "Add one, give the parameter a default, or name it in `parameters`.",
            )


def _faults(questions: list[Question]) -> Iterator[str]:
    counts = Counter(question.name for question in questions)
    yield from (f"lists {name} twice" for name, count in counts.items() if count > 1)
    for question in questions:
        name, field = question.name, question.field
        if question.shape is None:
            yield f"lists {name}, but no field can hold a value of type {question.parameter.type}"
        elif field.widget and question.shape not in _SHAPES_BY_WIDGET[field.widget]:
            needs = "text" if field.widget == "textarea" else "a Boolean or a parameter with choices"
            yield f"shows {name} as {field.widget}, which is for {needs}"
        elif field.max_size is not None and not question.takes_files:
            yield f"gives {name} a max_size, which is for a File"
        elif question.max_size > MAX_FILES_SIZE:
            yield f"gives {name} a max_size past the limit of {specs.write_size(MAX_FILES_SIZE)}"


def _missing(route: RoutePlan, asked: set[str]) -> list[str]:
    declared, given = route.program.content.parameters if route.program else {}, asked | set_by(route)
    return [name for name, parameter in declared.items() if parameter.required and name not in given]
