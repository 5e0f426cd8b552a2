"""A test as users write it."""

from collections.abc import Iterator
from datetime import UTC
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, WithJsonSchema, model_validator

from fluxo.core.definitions.document import Unstored, unstored
from fluxo.expressions import as_moment
from fluxo.schema import specs
from fluxo.schema.problems import Problem, unknown
from fluxo.schema.salvage import Salvage
from triggers.models import Verdict

SECTION = "tests"
# Each form of an event by the key that marks it, with the other keys that it takes.
_FORMS = {
    "trigger": {"item", "id", "meta", "parent", "by", "contact", "attributes", "join"},
    "contact": {"channel", "attributes", "join", "leave", "event", "properties"},
    "after": set[str](),
    "at": set[str](),
}


def _time(value: str) -> str:
    if not ((moment := as_moment(value, UTC)) and 1970 <= moment.year < 3000):
        raise ValueError("Write a time as 2027-01-04T09:00, with or without an offset.")
    return value


def _verdict(value: str) -> str:
    if value not in Verdict.values:
        raise ValueError(unknown("verdict", value, Verdict.values))
    return value


def _results(value: Any) -> Any:
    is_list = isinstance(value, list)
    if problems := [
        problem.under(index) if is_list else problem
        for index, result in enumerate(value if is_list else [value or {}])
        for problem in _result_problems(result)
    ]:
        raise specs.invalid(*problems)
    return value if is_list else value or {}


def _result_problems(result: Any) -> Iterator[Problem]:
    if not isinstance(result, dict):
        yield Problem((), "A result is a map, such as {status: 200} or {}.")
    elif not isinstance(result.get("fails", ""), str):
        yield Problem(("fails",), "This is the message with which the call fails, so it must be text.")


def _id(value: Any) -> str:
    if type(value) not in (str, int):
        raise ValueError("An id is text or a whole number.")
    return str(value)


Id = Annotated[Any, AfterValidator(_id)]
Names = Annotated[list[str], specs.OneOrMore]


class TestEvent(specs.Spec):
    trigger: str | None = Field(None, description="The trigger that gets `item`, without authentication.")
    item: Any = None
    id: Id = Field(None, description="The event id, unless the trigger takes it from the item.")
    meta: dict[str, Any] = Field({}, description="Added to {Event.meta}.")
    parent: Any = Field(None, description="With this, `item` is one element of it, and is not split.")
    by: specs.Label | None = Field(None, description="Who submitted it, as {Run.started_by}.")
    contact: Id = Field(None, description="The id of a contact, which is created if need be.")
    channel: str | None = None
    attributes: dict[str, Any] = {}
    join: Names = Field([], description="Audiences.")
    leave: Names = Field([], description="Audiences.")
    event: specs.Label | None = Field(None, description="The name of a tracked event.")
    properties: dict[str, Any] = {}
    after: specs.Duration | None = Field(None, description="Move the clock on by this much.")
    at: Annotated[str, AfterValidator(_time)] | None = Field(None, description="Move the clock to this time.")

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = self.model_fields_set
        if (form := next((key for key in _FORMS if key in given), None)) is None:
            raise ValueError("Give `trigger`, `contact`, `after` or `at`.")
        problems = [
            Problem((key,), f"This does not go with `{form}`. Make it an event of its own.")
            for key in sorted(given - _FORMS[form] - {form})
        ]
        if form == "contact" and not self.channel:
            problems.append(Problem(("channel",), "This is required."))
        if problems:
            raise specs.invalid(*problems)
        return self


class ExpectedRun(specs.Spec):
    workflow: str | None = None
    trigger: str | None = None
    status: Literal["succeeded", "failed", "waiting"] | None = None
    parameters: dict[str, Any] | None = None
    output: Any = None
    error: dict[str, Any] | None = Field(None, description="Its `step`, `message` and `attempts`.")
    steps: dict[str, Any] | None = Field(None, description="By name: `status`, `output` and `error`.")
    response: dict[str, Any] | None = Field(None, description="The `with` of its first `respond` step.")


class ExpectedCall(specs.Spec):
    model_config = ConfigDict(extra="allow", json_schema_extra={"x-open": True})

    step: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        """The other keys are those of the step's `with`."""
        return data


class Expected(specs.Spec):
    verdicts: (
        list[Annotated[str, AfterValidator(_verdict), WithJsonSchema({"enum": Verdict.values})]] | None
    ) = Field(None, description="The final verdict of each event, in order.")
    runs: list[ExpectedRun] | None = Field(None, description="In the order of their starts, children too.")
    calls: list[ExpectedCall] | None = Field(None, description="Each has `step`, and its filled-in `with`.")


class Test(specs.Spec):
    events: list[TestEvent] = Field(min_length=1, description="After each, all that is due runs.")
    schedules: Names | None = Field(None, description="The triggers whose schedules fire. By default all.")
    results: dict[str, Annotated[Any, AfterValidator(_results)]] = Field(
        {}, description="By step: a map for every call, or a list with one for each."
    )
    expect: Expected = Field(Expected(), description="Lists are whole; maps need only the keys given.")


def form_problems(data: Any) -> list[Problem]:
    return Salvage(data, Test.read).problems


unstored[SECTION] = Unstored(Test, form_problems)
