"""Group commit: requests that arrive together share one transaction, and so one wait for the disk."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from fluxo import db
from fluxo.db.isolation import isolate

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class _Waiter(Generic[T, R]):
    item: T
    called: threading.Event = field(default_factory=threading.Event)
    result: list[R] = field(default_factory=list)
    error: Exception | None = None


class GroupCommit(Generic[T, R]):
    """The first caller writes; those who come meanwhile wait, and the first of them writes for them all."""

    def __init__(self, write: Callable[[list[T]], list[R]]) -> None:
        self._write = write
        self._lock = threading.Lock()
        self._waiting: list[_Waiter[T, R]] = []
        self._writing = False

    def submit(self, item: T) -> R:
        me: _Waiter[T, R] = _Waiter(item)
        with self._lock:
            self._waiting.append(me)
            busy, self._writing = self._writing, True
        if busy:
            db.release()
            me.called.wait()
        if not me.result and me.error is None:
            self._lead()
        if me.error is not None:
            raise me.error
        return me.result[0]

    def _lead(self) -> None:
        with self._lock:
            group, self._waiting = self._waiting, []
        try:
            self._settle(group)
        finally:
            with self._lock:
                self._writing = bool(self._waiting)
                successor = self._waiting[:1]
            for waiter in (*successor, *group):
                waiter.called.set()

    def _settle(self, group: list[_Waiter[T, R]]) -> None:
        try:
            isolate(group, self._write_for, _fail)
        except db.UNAVAILABLE as error:
            for waiter in group:
                if not waiter.result:
                    _fail(waiter, waiter.error or error)

    def _write_for(self, group: Sequence[_Waiter[T, R]]) -> None:
        for waiter, result in zip(group, self._write([waiter.item for waiter in group]), strict=True):
            waiter.result.append(result)


def _fail(waiter: _Waiter[T, R], error: Exception) -> None:
    waiter.error = error
