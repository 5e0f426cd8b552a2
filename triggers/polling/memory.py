"""What the poller keeps about a trigger, in `TriggerState.data`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from fluxo import jsontext
from triggers.models import TriggerState

_PLACE = "look"  # the stored key


class Memory(msgspec.Struct, omit_defaults=True):
    source: UUID | None = None  # a digest, since a URL can hold a secret
    epoch: str = ""
    cursor: dict[str, Any] = {}
    first_listed_at: datetime | None = None  # when a poll first listed this source to the end
    primed: bool = False  # whether that poll primed
    last_item: str | None = None
    succeeded_at: datetime | None = None
    failures: int = 0  # in a row
    needs_someone: bool = False  # the last failure will not pass by itself
    not_before: datetime | None = None
    looks: int = 0  # polls that have ended, under the stored key; below, their total time
    milliseconds: int = 0

    @classmethod
    def of(cls, state: TriggerState) -> "Memory":
        return cls.in_data(state.data)

    @classmethod
    def in_data(cls, data: dict[str, Any]) -> "Memory":
        return msgspec.convert(data.get(_PLACE, {}), cls)

    @classmethod
    def read(cls, trigger_id: int) -> "Memory":
        return cls.of(TriggerState.objects.get(pk=trigger_id))

    def forget_source(self) -> None:
        """The next poll empties the store and starts afresh."""
        self.source, self.cursor, self.last_item = None, {}, None
        self.first_listed_at, self.primed = None, False

    def put_in(self, state: TriggerState) -> None:
        state.data[_PLACE] = jsontext.normalise(self)


@contextmanager
def changing(trigger_id: int) -> Iterator[tuple[Memory, TriggerState]]:
    """Lock the memory for a change, in a transaction. Lock the poll's job first, as its worker does."""
    state = TriggerState.objects.select_for_update().get(pk=trigger_id)
    memory = Memory.of(state)
    yield memory, state
    memory.put_in(state)
    state.save(update_fields=["data", "error", "waiting_for"])
