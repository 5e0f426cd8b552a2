"""The column for an event's trace."""

from typing import Any

from fluxo.db.fields import JsonText

_MEMBERS = ("stage", "passed", "detail", "clauses")


class TraceJson(JsonText):
    """Stores each stage as a list, since the names of its members would take half of the room."""

    def from_db_value(self, value: str | None, expression: object, connection: object) -> Any:
        stages = super().from_db_value(value, expression, connection)
        return stages and [
            stage if isinstance(stage, dict) else dict(zip(_MEMBERS, stage, strict=False)) for stage in stages
        ]

    def get_prep_value(self, value: Any) -> str | None:
        return super().get_prep_value(value and [_shortened(stage) for stage in value])


def _shortened(stage: dict[str, Any]) -> Any:
    return list(stage.values()) if tuple(stage) == _MEMBERS[: len(stage)] else stage
