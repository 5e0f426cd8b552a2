"""Gives the response to the webhook call that started the run."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from fluxo import jsontext
from fluxo.core.catalog import Catalog
from fluxo.expressions import as_text, is_file, show
from fluxo.schema import bodies, specs
from fluxo.schema.problems import Problem
from fluxo.web.messages import JSON, PLAIN_TEXT, WITHOUT_BODY, Response
from runs.actions.base import Action, Output, StepContext, StepError, actions
from runs.actions.files import read_file
from runs.callers import store

_MAX_HEADERS = 16 * 1024
# These frame the response, instruct a proxy, or would reach beyond the response into the console's origin.
_RESERVED = re.compile(
    r"set-cookie2?|content-security-policy|x-content-type-options|clear-site-data|strict-transport-security|alt-svc"
    r"|service-worker-allowed|content-length|transfer-encoding|connection|keep-alive|upgrade|x-accel-.*|x-sendfile",
    re.IGNORECASE,
)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def _status(value: Any) -> int:
    if not re.fullmatch(r"[2-5][0-9][0-9]", as_text(value)):
        raise ValueError(f"The status must be a number from 200 to 599, and it is {show(value)}.")
    return int(as_text(value))


def _status_or_template(value: Any) -> Any:
    return value if isinstance(value, str) and "{" in value else _status(value)


Value = Annotated[specs.Structure, specs.Hint(widget="template")]
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]{1,100}$")]


@actions.register
class Respond(Action):
    name, label, effect = "respond", "Respond to the webhook's caller", "database"
    result_fields = "delivered"

    class Settings(specs.Spec):
        status: Annotated[Value, AfterValidator(_status_or_template)] = Field(
            200, description="From 200 to 599."
        )
        headers: dict[HeaderName, Value] = {}
        json_body: specs.Structure = Field(None, alias="json", title="JSON body")
        body: specs.LongTemplate | None = Field(None, title="Text body", description="Text, or one file.")

        @model_validator(mode="after")
        def _one_body(self) -> Self:
            if self.json_body is not None and self.body is not None:
                raise ValueError("Give only one of json and body.")
            return self

    def check(self, settings: Any, catalog: Catalog, environment: str | None) -> Iterator[Problem]:
        for name in filter(_RESERVED.fullmatch, () if environment else settings.headers):
            yield Problem(
                ("headers", name), "A response cannot set this header, so it is left out.", is_warning=True
            )

    def prepare(self, step: StepContext) -> None:
        step.prepared = store.seal(_response(step))

    def execute(self, step: StepContext) -> Output:
        run = step.run
        return {"delivered": bool(run.event and not run.parent_run and store.give(run.event, step.prepared))}


def _response(step: StepContext) -> Response:
    try:
        status = _status(step.value(step.settings.status))
    except ValueError as error:
        raise StepError(str(error)) from None
    (body, content_type), headers = _body(step), _headers(step)
    if len(body) > bodies.MAX_SIZE:
        raise StepError(bodies.TOO_LARGE)
    content_type = headers.pop("content-type", content_type)
    return Response(status, b"" if status in WITHOUT_BODY else body, content_type, headers)


def _body(step: StepContext) -> tuple[bytes, str]:
    settings = step.settings
    if settings.json_body is not None:
        return jsontext.encode(step.value(settings.json_body)), JSON
    if is_file(value := step.compact_value(settings.body)):
        file = read_file(step, value)
        return file.content, file.content_type
    return as_text(step.value(settings.body)).encode(errors="replace"), PLAIN_TEXT


def _headers(step: StepContext) -> dict[str, str]:
    headers = {}
    for name, value in step.value(step.settings.headers).items():
        if value is None or _RESERVED.fullmatch(name):
            continue
        if _CONTROL.search(text := as_text(value)):
            raise StepError(f"The header {name} cannot hold a line break or another control character.")
        # Servers write each character of a header as one byte.
        headers[name.lower()] = text.encode(errors="replace").decode("latin-1")
    if sum(map(len, headers.values())) > _MAX_HEADERS:
        raise StepError("The headers are larger than the limit of 16 KB.")
    return headers
