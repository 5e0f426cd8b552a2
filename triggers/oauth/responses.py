"""What the providers' refusals mean. Each has its own shape for an error."""

from datetime import timedelta
from typing import Any

from fluxo.masking import Masker
from fluxo.outbound import Response
from triggers.polling.source import PollFailed

_LONGEST_MESSAGE = 300
_NO_MASK = Masker()
_PAUSE_UNLESS_TOLD = timedelta(minutes=1)
_THROTTLED_WITH_403 = {"rateLimitExceeded", "userRateLimitExceeded", "dailyLimitExceeded"}


def object_in(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def error_in(response: Response, mask: Masker = _NO_MASK) -> tuple[str, str]:
    """Return the provider's code for what went wrong, and its message. Either may be empty."""
    body = object_in(mask(response.json()))  # before it is shortened
    error = body.get("error")
    if "error_summary" in body:  # Dropbox, which pads it with a varying number of dots
        code = message = str(body["error_summary"]).rstrip("./")
    elif isinstance(error, dict):  # Google has a reason, Graph a code
        first = (
            object_in(error["errors"][0]) if isinstance(error.get("errors"), list) and error["errors"] else {}
        )
        code, message = first.get("reason") or error.get("code", ""), error.get("message", "")
    elif error:  # RFC 6749, section 5.2
        code, message = error, body.get("error_description", "")
    else:
        is_plain = response.headers.get("content-type", "").startswith("text/plain")
        code, message = "", mask(response.text) if is_plain else ""
    return str(code), str(message).strip().partition("\n")[0].strip()[:_LONGEST_MESSAGE]


def quoted(response: Response, mask: Masker = _NO_MASK) -> str:
    """Return the end of a sentence about a refusal."""
    code, message = error_in(response, mask)
    words = message if code in message else f"{code}: {message}".rstrip(": ")
    return f"{response.status} ({words.rstrip('.')})." if words else f"{response.status}."


def transient_failure(provider: str, response: Response, mask: Masker = _NO_MASK) -> PollFailed | None:
    """Return a failure if the response is a throttle or an outage."""
    if response.status == 429 or (response.status == 403 and error_in(response)[0] in _THROTTLED_WITH_403):
        return PollFailed(
            f"{provider} asks to slow down: {quoted(response, mask)}", retry_after=_pause(response)
        )
    if response.transient:
        return PollFailed(f"{provider} answered {quoted(response, mask)}", retry_after=response.retry_after)
    return None


def _pause(response: Response) -> timedelta:
    if response.retry_after is not None:
        return response.retry_after
    seconds = object_in(object_in(response.json()).get("error")).get("retry_after")  # Dropbox
    return (
        timedelta(seconds=seconds)
        if isinstance(seconds, int) and 0 <= seconds <= 86400
        else _PAUSE_UNLESS_TOLD
    )
