"""Runs Django's WSGI handler on threads, behind the event loop.

Django's own ASGI handler does not fit: it reads a synchronous streaming response into memory before it sends any
of it, waits for a body without a limit of time or size, and opens a database connection for every request.
"""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any
from urllib.parse import unquote_to_bytes

from django.core.handlers.wsgi import WSGIHandler

from fluxo.web import messages
from fluxo.web.messages import Receive, Response, Scope, Send
from fluxo.web.receiving import TOO_LARGE, Body

# Views wait for the database and for other servers, so there are more threads than cores.
_THREADS = 64
# More than any view takes. Each view refuses what is past its own limit, in its own words.
_LARGEST_BODY = 1024**3
_UNPREFIXED = ("CONTENT_TYPE", "CONTENT_LENGTH")


class Bridge:
    def __init__(self, handler: WSGIHandler) -> None:
        self._handler = handler
        self._threads = ThreadPoolExecutor(_THREADS, "django")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = messages.headers_of(scope)
        with closing(Body()) as body:
            await body.receive(receive, headers.get("content-length", ""), _LARGEST_BODY)
            if body.fault and body.fault is not TOO_LARGE:
                await Response.error(body.fault.status, body.fault.message).send(send)
                return
            with closing(_Stream(receive, send)) as stream:
                rest = await stream.loop.run_in_executor(
                    self._threads, self._respond, _environ(scope, headers, body), stream.send
                )
            for message in rest:
                await send(message)

    def _respond(self, environ: dict[str, Any], send: Callable[..., bool]) -> list[dict[str, Any]]:
        """Return the messages that are left to send. A stream stays on one thread, as its cursors must."""
        started = []

        def start_response(status: str, headers: list[tuple[str, str]], *_: Any) -> Any:
            started.append(messages.start_message(int(status[:3]), headers))

        with closing(self._handler(environ, start_response)) as response:
            chunks: Any = response
            if not response.streaming:
                return [*started, messages.body_message(b"".join(chunks))]
            if hasattr(response, "block_size"):  # a file, which by default goes in very small parts
                response.block_size = 256 * 1024
            send(*started)
            for chunk in chunks:
                if chunk and not send(messages.body_message(chunk, more=True)):
                    break
            return [messages.body_message(b"")]


class _Stream:
    """Lets a thread send the parts of a response, and tells it when the caller has hung up."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self.loop, self._receive, self._send = asyncio.get_running_loop(), receive, send
        self._hung_up: asyncio.Task[None] | None = None

    def send(self, message: dict[str, Any]) -> bool:
        return asyncio.run_coroutine_threadsafe(self._on_loop(message), self.loop).result()

    async def _on_loop(self, message: dict[str, Any]) -> bool:
        self._hung_up = self._hung_up or asyncio.create_task(messages.disconnected(self._receive))
        await self._send(message)
        return not self._hung_up.done()

    def close(self) -> None:
        if self._hung_up:
            self._hung_up.cancel()


def _environ(scope: Scope, headers: dict[str, str], body: Body) -> dict[str, Any]:
    server, client = scope.get("server") or ("localhost", 80), scope.get("client") or ("", 0)
    environ = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote_to_bytes(scope["raw_path"]).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": server[0],
        "SERVER_PORT": str(server[1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": client[0],
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.input": body.file,
        "wsgi.input_terminated": True,
        "wsgi.errors": sys.stderr,
    }
    for name, value in headers.items():
        if "_" not in name:  # or X_Forwarded_Proto would pass for the header that a proxy sets
            key = name.upper().replace("-", "_")
            environ[key if key in _UNPREFIXED else f"HTTP_{key}"] = value
    if body.size:  # Django reads a chunked body only if it is told the length
        environ["CONTENT_LENGTH"] = str(body.size)
    return environ
