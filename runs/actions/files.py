"""A `File`, an attachment or a file change, as bytes to send."""

from dataclasses import dataclass
from typing import Any

from fluxo.expressions import EvaluationError, files
from runs.actions.base import StepContext, StepError


@dataclass(frozen=True)
class File:
    name: str
    content: bytes
    content_type: str

    def __str__(self) -> str:
        return f"({self.name}, {len(self.content):,} bytes)"


def read_file(step: StepContext, value: Any) -> File:
    if not files.is_file(value):
        raise StepError("A file was expected, with `name` and `content_base64`.")
    name = files.one_line(str(value["name"] or "file"))
    try:
        return File(name, step.scope.read_file(value), files.content_type_of(value))
    except EvaluationError as error:
        raise StepError(f"{name} cannot be sent: {error}.") from None
