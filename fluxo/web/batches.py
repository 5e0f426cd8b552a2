"""Group commit for the event loop: what arrives while one batch is handled makes up the next."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Batches(Generic[T, R]):
    """Hands whole batches to one thread, so that no caller needs a thread or a hand-off of its own."""

    def __init__(self, handle: Callable[[list[T]], list[R]], name: str, most: int) -> None:
        self._handle, self._most = handle, most
        self._thread = ThreadPoolExecutor(1, name)
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._working: asyncio.Task[None] | None = None

    def submit(self, item: T) -> asyncio.Future[R]:
        loop = asyncio.get_running_loop()
        self._waiting.append((item, result := loop.create_future()))
        if self._working is None or self._working.done():
            self._working = loop.create_task(self._work())
        return result

    async def _work(self) -> None:
        while batch := self._waiting[: self._most]:
            del self._waiting[: self._most]
            await self._settle([item for item, _ in batch], [result for _, result in batch])

    async def _settle(self, items: list[T], results: list[asyncio.Future[R]]) -> None:
        try:
            values = await asyncio.get_running_loop().run_in_executor(self._thread, self._handle, items)
        except Exception as error:
            for result in results:
                if not result.cancelled():
                    result.set_exception(error)
            return
        for result, value in zip(results, values, strict=True):
            if not result.cancelled():
                result.set_result(value)
