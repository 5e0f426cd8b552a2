"""Receives a request's body on the event loop, so that a slow sender holds no thread and little memory."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO

from fluxo.schema import bodies
from fluxo.web.messages import Receive

logger = logging.getLogger(__name__)

STALL_SECONDS = 10
_IN_MEMORY = 64 * 1024
_MOST_DISCARDED, _DISCARD_SECONDS = 100 * 1024**2, 2


@dataclass(frozen=True)
class Fault:
    """Why a body is not all there."""

    status: int
    message: str


TOO_LARGE = Fault(413, bodies.TOO_LARGE)
_STALLED = Fault(408, f"The body stopped coming for {STALL_SECONDS} seconds.")
_NO_ROOM = Fault(503, "There is no room to receive the body. Try again.")


async def _discard(receive: Receive) -> None:
    """Read a refused body to its end. A proxy that is cut off while it sends reports 502, which senders retry."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_DISCARD_SECONDS):
            while (await receive()).get("more_body"):
                pass


class Body:
    """A body in memory or, if it is large, in a temporary file. Close it after use."""

    __slots__ = ("fault", "file", "size")

    def __init__(self) -> None:
        self.file: IO[bytes] = BytesIO()
        self.size = 0
        self.fault: Fault | None = None

    async def receive(self, receive: Receive, content_length: str, limit: int) -> None:
        """Receive the whole body. Afterwards `file` is at its start, unless there is a `fault`."""
        declared = int(content_length) if content_length.isdecimal() else None
        try:
            self.fault = TOO_LARGE if (declared or 0) > limit else await self._fill(receive, declared, limit)
            if self.fault is TOO_LARGE and declared and declared <= limit + _MOST_DISCARDED:
                await _discard(receive)
            self.file.seek(0)
        except TimeoutError:
            self.fault = _STALLED
        except OSError as error:
            logger.warning("A request's body could not be kept in a temporary file: %s", error)
            self.fault = _NO_ROOM

    async def _fill(self, receive: Receive, declared: int | None, limit: int) -> Fault | None:
        while self.size != declared:
            async with asyncio.timeout(STALL_SECONDS):
                message = await receive()
            if message["type"] == "http.disconnect":
                return Fault(400, bodies.broke_off(self.size, declared))
            self._add(message.get("body", b""))
            if self.size > limit:
                return TOO_LARGE
            if not message.get("more_body"):
                return (
                    Fault(400, bodies.broke_off(self.size, declared)) if self.size < (declared or 0) else None
                )
        return None

    def _add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self.size > _IN_MEMORY and isinstance(self.file, BytesIO):
            chunk = self.file.getvalue() + chunk
            self.file = TemporaryFile()  # noqa: SIM115
        self.file.write(chunk)

    def close(self) -> None:
        try:
            self.file.close()
        except OSError:  # on a full disk it tries once more to write what is buffered
            return
