"""Group commit for the event loop: what arrives while one batch is handled makes up the next."""

import asyncio
import threading
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from fluxo import db

T = TypeVar("T")

# The thread keeps its connection this long, which has its statements prepared.
_IDLE_SECONDS = 1.0
# Callers that were answered together come back together. Their batch waits for the last, but not for long.
_GAP_SECONDS, _GATHER_SECONDS = 0.0005, 0.005


class Batches(Generic[T]):
    """Hands whole batches to a thread, so that no caller needs a thread or a hand-off of its own."""

    def __init__(self, handle: Callable[[list[T]], object], name: str, most: int) -> None:
        self._handle, self._name, self._most = handle, name, most
        self._waiting: SimpleQueue[tuple[T, asyncio.Future[None]]] = SimpleQueue()
        self._thread: threading.Thread | None = None

    def submit(self, item: T) -> asyncio.Future[None]:
        self._waiting.put((item, handled := asyncio.get_running_loop().create_future()))
        if self._thread is None:
            self._thread = threading.Thread(target=self._serve, name=self._name, daemon=True)
            self._thread.start()
        return handled

    def _serve(self) -> None:
        size = 0
        while True:
            items, futures = map(list, zip(*self._gather(is_busy=size > 1), strict=True))
            size, error = len(items), None
            try:
                self._handle(items)
            except Exception as raised:
                error = raised
            futures[0].get_loop().call_soon_threadsafe(_settle, futures, error)
            del items, error

    def _gather(self, is_busy: bool) -> list[tuple[T, asyncio.Future[None]]]:
        try:
            batch = [self._waiting.get(timeout=_IDLE_SECONDS)]
        except Empty:
            with db.log_and_continue(self._name):
                db.release()
            batch, is_busy = [self._waiting.get()], False
        end = time.monotonic() + (_GATHER_SECONDS if is_busy else 0)
        while len(batch) < self._most:
            try:
                batch.append(self._waiting.get(block=time.monotonic() < end, timeout=_GAP_SECONDS))
            except Empty:
                break
        return batch


def _settle(futures: list[asyncio.Future[None]], error: Exception | None) -> None:
    for future in futures:
        if future.cancelled():
            continue
        if error:
            future.set_exception(error)
        else:
            future.set_result(None)
