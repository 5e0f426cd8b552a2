"""Request bodies, within the limits."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from django.http import HttpRequest

from fluxo import decoding
from fluxo.schema.problems import Refused

MAX_SIZE = 10 * 1024**2
MAX_DEPTH, TOO_DEEP, is_too_deep = decoding.MAX_DEPTH, decoding.TOO_DEEP, decoding.is_too_deep
TOO_LARGE = "The body is larger than the limit of 10 MB."
_CHUNK = 256 * 1024


class TooLarge(Refused):
    pass


def stream_of(request: HttpRequest) -> Any:
    # Django reads nothing without a Content-Length, so a chunked body comes from the server's own stream.
    chunked = not request.META.get("CONTENT_LENGTH") and request.META.get("wsgi.input_terminated")
    return request.META["wsgi.input"] if chunked else request


def read_bytes(request: HttpRequest) -> bytes | None:
    """Return the body as it was sent, or None if it is past the limit. Raises `Refused` if it broke off."""
    declared = request.META.get("CONTENT_LENGTH") or ""
    if declared.isdecimal() and int(declared) > MAX_SIZE:
        return None
    stream, chunks, size = stream_of(request), [], 0
    while chunk := stream.read(min(_CHUNK, MAX_SIZE + 1 - size)):
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_SIZE:
            return None
    if declared.isdecimal() and size < int(declared):
        raise Refused(broke_off(size, int(declared)))
    return b"".join(chunks)


def broke_off(size: int, declared: int | None) -> str:
    return f"The body broke off after {size:,}{f' of its {declared:,}' if declared else ''} bytes."


def gunzip(body: bytes) -> bytes:
    """Decompress a body. Raises `TooLarge` as soon as it passes the limit, and `Refused` if it is not gzip."""
    try:
        plain = gzip.GzipFile(fileobj=BytesIO(body)).read(MAX_SIZE + 1)
    except (OSError, EOFError, zlib.error):
        raise Refused(
            "The body is not gzip, or not all of it. If it is uncompressed, leave out Content-Encoding."
        ) from None
    if len(plain) > MAX_SIZE:
        raise TooLarge("Once decompressed, the body is larger than the limit of 10 MB.")
    return plain


def not_in(charset: str | None) -> str:
    return f"The body is not valid {charset or 'UTF-8'}. Send UTF-8, or name its charset in Content-Type."


def decode(body: bytes, charset: str | None = None) -> str:
    try:
        return decoding.decode(body, charset)
    except decoding.Malformed:
        raise Refused(not_in(charset)) from None
    except decoding.Unreadable as error:
        raise Refused(str(error)) from None


@contextmanager
def refusing(format_name: str) -> Iterator[None]:
    """Turns the errors of reading a body in that format into refusals."""
    try:
        yield
    except decoding.Malformed as error:
        raise Refused(f"The body is not {format_name}: {error}.") from None
    except decoding.Unreadable as error:
        raise Refused(str(error)) from None


def read_json(body: bytes, charset: str | None = None) -> Any:
    with refusing("JSON"):
        return decoding.read_json(decode(body, charset))
