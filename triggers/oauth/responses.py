"""What the providers' refusals mean. Each has its own shape for an error."""

from datetime import timedelta
from typing import Any

from fluxo.outbound import Answer
from triggers.polling.source import LookFailed

_LONGEST_MESSAGE = 300
_PAUSE_UNLESS_TOLD = timedelta(minutes=1)
_THROTTLED_WITH_403 = {"rateLimitExceeded", "userRateLimitExceeded", "dailyLimitExceeded"}


def object_in(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def error_in(answer: Answer) -> tuple[str, str]:
    """The provider's code for what went wrong, and its message. Either may be empty."""
    body = object_in(answer.json())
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
        is_plain = answer.headers.get("content-type", "").startswith("text/plain")
        code, message = "", answer.text if is_plain else ""
    return str(code), str(message).strip().partition("\n")[0].strip()[:_LONGEST_MESSAGE]


def quoted(answer: Answer) -> str:
    """The end of a sentence about a refusal."""
    code, message = error_in(answer)
    words = message if code in message else f"{code}: {message}".rstrip(": ")
    return f"{answer.status} ({words.rstrip('.')})." if words else f"{answer.status}."


def passing_failure(provider: str, answer: Answer) -> LookFailed | None:
    """If the answer is a throttle or an outage."""
    if answer.status == 429 or (answer.status == 403 and error_in(answer)[0] in _THROTTLED_WITH_403):
        return LookFailed(f"{provider} asks to slow down: {quoted(answer)}", retry_after=_pause(answer))
    if answer.passing:
        return LookFailed(f"{provider} answered {quoted(answer)}", retry_after=answer.retry_after)
    return None


def _pause(answer: Answer) -> timedelta:
    if answer.retry_after is not None:
        return answer.retry_after
    seconds = object_in(object_in(answer.json()).get("error")).get("retry_after")  # Dropbox
    return (
        timedelta(seconds=seconds)
        if isinstance(seconds, int) and 0 <= seconds <= 86400
        else _PAUSE_UNLESS_TOLD
    )
