"""The interpreters of long runs that this process let go of lately.

A loop that waits in every round is claimed once per round. Reading all of its records each time would take
quadratic time. Records never change, so one kept here only has to catch up on those that came since.
"""

import threading
import time
from typing import NamedTuple
from uuid import UUID

from runs.interpreter.interpreter import Interpreter

_FEWEST_RECORDS = 20
_BYTES_PER_RECORD = 1500
_MOST_BYTES = 64 * 1024**2
_KEPT_SECONDS = 600


class Kept(NamedTuple):
    interpreter: Interpreter
    position: int
    since: float

    @property
    def size(self) -> int:
        return self.interpreter.held_bytes + self.position * _BYTES_PER_RECORD


_lock = threading.Lock()
_kept: dict[UUID, Kept] = {}  # oldest first


def take(run: UUID) -> Kept | None:
    with _lock:
        return _kept.pop(run, None)


def keep(run: UUID, interpreter: Interpreter, position: int) -> None:
    if position < _FEWEST_RECORDS:
        return
    now = time.monotonic()
    with _lock:
        size = sum(each.size for each in _kept.values())
        for key, oldest in list(_kept.items()):
            if size <= _MOST_BYTES and now - oldest.since < _KEPT_SECONDS:
                break
            size -= _kept.pop(key).size
        _kept[run] = Kept(interpreter, position, now)
