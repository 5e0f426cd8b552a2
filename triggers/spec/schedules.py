"""Five-part cron and true intervals."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, model_validator

from fluxo.expressions import as_moment
from fluxo.schema import specs

_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)
_UNIT_WORDS = {"s": "second", "m": "minute", "h": "hour", "d": "day"}
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_UP_TO_SUNDAY = re.compile(r"\b([1-7]|MON|TUE|WED|THU|FRI|SAT)-(?:SUN|0)\b(?=\S*$)", re.IGNORECASE)


def _spelled_out(text: str) -> str:
    """Return the line as cronsim reads it. Sunday is 0 and 7, and a range that ends on it means 7."""
    return _NICKNAMES.get(text.lower()) or _UP_TO_SUNDAY.sub(r"\1-7", text)


def _cron(text: str) -> str:
    if len(_spelled_out(text := " ".join(text.split())).split()) != 5:
        raise ValueError("A cron line has five parts: minute, hour, day of month, month and day of week.")
    try:
        CronSim(_spelled_out(text), _ANY_TIME)
    except CronSimError as error:
        raise ValueError(
            f"{error} in this cron line: it is out of range, never occurs, or cannot be read."
        ) from None
    return text


def _moment(text: str) -> str:
    if as_moment(text, UTC) is None:
        raise ValueError("Write a time as 2027-03-28T06:00, with or without an offset.")
    return text


class Schedule(specs.Spec):
    cron: Annotated[str, Field(max_length=500), AfterValidator(_cron)] | None = Field(
        None, examples=["0 6 * * 1-5"]
    )
    every: specs.Duration | None = Field(None, description="Instead of cron: a true interval.")
    start: Annotated[str, AfterValidator(_moment)] | None = Field(
        None,
        alias="from",
        description="The interval's first time. By default it counts from when it was set.",
    )

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.cron is None) == (self.every is None) or (self.cron and self.start):
            raise ValueError("Give either `cron`, or `every` with or without `from`.")
        return self

    def times_after(self, after: datetime, zone: ZoneInfo, set_at: datetime) -> Iterator[datetime]:
        """Yield the schedule's times in UTC, rising, each strictly after `after`."""
        if self.every:
            anchor = (as_moment(self.start, zone) or set_at).astimezone(UTC)
            first = max((after - anchor) // self.every + 1, 0 if self.start else 1)
            yield from (anchor + self.every * n for n in count(first))
            return
        for local in CronSim(_spelled_out(self.cron or ""), after.astimezone(zone)):
            # Times in a skipped hour all move to its end; and from within a repeated hour, cronsim steps back.
            if (moment := local.astimezone(UTC)) > after:
                yield (after := moment)

    @property
    def words(self) -> str:
        if self.every:
            written = specs.write_duration(self.every)
            number, unit = written[:-1], _UNIT_WORDS[written[-1]]
            since = f" from {self.start}" if self.start else ""
            return (f"Every {unit}" if number == "1" else f"Every {number} {unit}s") + since
        _, _, day, _, weekday = (line := _spelled_out(self.cron or "")).split()
        either = not day.startswith("*") and not weekday.startswith("*")
        return CronSim(line, _ANY_TIME).explain() + (" (either day field is enough)" if either else "")
