"""Request bodies, within the limits."""

import codecs
import re
from decimal import Decimal
from typing import Any

import msgspec
from django.http import HttpRequest

from fluxo.schema.problems import Refused

MAX_SIZE = 10 * 1024**2
MAX_DEPTH = 64
TOO_LARGE = "The body is larger than the limit of 10 MB."
TOO_DEEP = f"The data is nested deeper than the limit of {MAX_DEPTH}."
_MAX_EXPONENT = 1000
_CHUNK = 256 * 1024
# Python's codecs that are no character sets; some take quadratic time.
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7", "undefined")


def stream_of(request: HttpRequest) -> Any:
    # Django reads nothing without a Content-Length, so a chunked body comes from the server's own stream.
    chunked = not request.META.get("CONTENT_LENGTH") and request.META.get("wsgi.input_terminated")
    return request.META["wsgi.input"] if chunked else request


def read_bytes(request: HttpRequest) -> bytes | None:
    """The body as it was sent, or None if it is past the limit. Raises `Refused` if it broke off."""
    declared = request.META.get("CONTENT_LENGTH") or ""
    if declared.isdecimal() and int(declared) > MAX_SIZE:
        return None
    stream, chunks, size = stream_of(request), [], 0
    while chunk := stream.read(min(_CHUNK, MAX_SIZE + 1 - size)):
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_SIZE:
            return None
    if declared.isdecimal() and size < int(declared):
        raise Refused(f"The body broke off after {size:,} of its {int(declared):,} bytes.")
    return b"".join(chunks)


def not_in(charset: str | None) -> str:
    return f"The body is not valid {charset or 'UTF-8'}. Send UTF-8, or name its charset in Content-Type."


def decode(body: bytes, charset: str | None = None) -> str:
    try:
        if charset and codecs.lookup(charset).name in _NOT_CHARSETS:
            raise LookupError
        return body.decode(charset or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise Refused(not_in(charset)) from None
    except (LookupError, ValueError):
        raise Refused(f'The charset "{str(charset)[:40]}" is not known. Send UTF-8.') from None


def _fraction(text: str) -> Decimal:
    # 1e999999 is short to send, and long to compute with or to write out.
    if abs((number := Decimal(text)).adjusted()) > _MAX_EXPONENT:
        raise OverflowError
    return number


_decoder = msgspec.json.Decoder(float_hook=_fraction)


def read_json(body: bytes, charset: str | None = None) -> Any:
    if not (text := decode(body, charset)):
        raise Refused("The body is not JSON: it is empty.")
    try:
        data = _decoder.decode(text)
    except RecursionError:
        raise Refused(TOO_DEEP) from None
    except ArithmeticError:
        raise Refused(f"A number's exponent is past the limit of {_MAX_EXPONENT:,}.") from None
    except ValueError as error:
        raise Refused(f"The body is not JSON: {_located(error, text)}.") from None
    if text.count("{") + text.count("[") > MAX_DEPTH and is_too_deep(data):
        raise Refused(TOO_DEEP)
    return data


def _located(error: Exception, text: str) -> str:
    said = str(error)
    if not (found := re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", said)):
        return said
    before = text.encode()[: int(found[2])].decode(errors="ignore")
    line, there = before.count("\n") + 1, text[len(before) : len(before) + 12].partition("\n")[0].strip()
    return f"{found[1]} in line {line}" + (f", at {there}" if there else "")


def is_too_deep(data: Any) -> bool:
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        containers = [value for value in level if isinstance(value, dict | list)]
        if not containers:
            return False
        level = [
            item for value in containers for item in (value.values() if isinstance(value, dict) else value)
        ]
    return True
