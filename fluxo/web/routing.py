"""Sends a request to a handler on the event loop, if one has claimed its path, and otherwise to Django."""

import logging
import re
from collections.abc import Awaitable, Callable

from fluxo.web.messages import Receive, Response, Scope, Send

logger = logging.getLogger(__name__)

MAX_HEADERS = 64 * 1024
FAILED = "Something went wrong in Fluxo. Its log says what."
Application = Callable[[Scope, Receive, Send], Awaitable[None]]

# Filled by the modules that hold URL patterns. A handler gets the scope, `receive` and the pattern's groups.
routes: dict[re.Pattern[str], Callable[..., Awaitable[Response]]] = {}


def in_front_of(django: Application) -> Application:
    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return None
        if sum(len(name) + len(value) for name, value in scope["headers"]) > MAX_HEADERS:
            return await Response.error(431, "The headers are larger than the limit of 64 KB.").send(send)
        for pattern, handler in routes.items():
            if found := pattern.match(scope["path"][1:]):
                return await (await _guarded(handler(scope, receive, **found.groupdict()))).send(send)
        return await django(scope, receive, send)

    return application


async def _guarded(response: Awaitable[Response]) -> Response:
    try:
        return await response
    except Exception:
        logger.exception("A request failed")
        return Response.error(500, FAILED)
