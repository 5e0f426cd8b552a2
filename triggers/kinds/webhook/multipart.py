"""The fields of a `multipart/form-data` body, with each file as a `File`."""

import base64
from dataclasses import dataclass, field
from typing import Any

from fluxo.schema import bodies
from fluxo.schema.problems import Problem, Refused

MEDIA_TYPE = "multipart/form-data"
MAX_PARTS = 5000


@dataclass
class _Part:
    headers: list[tuple[bytearray, bytearray]] = field(default_factory=list)
    content: bytearray = field(default_factory=bytearray)

    def header(self, name: bytes) -> bytes:
        return next((bytes(value) for key, value in self.headers if key.lower() == name), b"")


def fields(body: bytes, content_type: str) -> list[tuple[str, Any]]:
    from python_multipart.multipart import parse_options_header

    options = parse_options_header(content_type)[1]
    if not options.get(b"boundary"):
        raise Refused(f"The Content-Type {MEDIA_TYPE} needs its boundary. Let your client set the header.")
    found: list[tuple[str, Any]] = []
    for part in _parts(body, options[b"boundary"]):
        about = parse_options_header(part.header(b"content-disposition"))[1]
        if b"name" not in about:
            raise Refused("A part of the body has no name in its Content-Disposition.")
        name, (media_type, own) = (
            bodies.decode(about[b"name"]),
            parse_options_header(part.header(b"content-type")),
        )
        if b"filename" not in about:
            found.append((name, _text(name, part, own.get(b"charset") or options.get(b"charset"))))
        elif about[b"filename"] or part.content:  # a browser sends an empty part when no file was picked
            found.append((name, _file(about[b"filename"], media_type, part)))
    return found


def _text(name: str, part: _Part, charset: bytes | None) -> str:
    try:
        return bodies.decode(bytes(part.content), charset.decode("latin-1") if charset else None)
    except Refused as refusal:
        raise Refused(Problem((name[:200],), str(refusal))) from None


def _file(name: bytes, media_type: bytes, part: _Part) -> dict[str, Any]:
    return {
        "name": name.decode(errors="replace"),
        "content_type": media_type.decode("latin-1") or "application/octet-stream",
        "size": len(part.content),
        "content_base64": base64.b64encode(part.content).decode(),
    }


def _parts(body: bytes, boundary: bytes) -> list[_Part]:
    from python_multipart import MultipartParser

    parts: list[_Part] = []
    ended = []

    def begin() -> None:
        if len(parts) == MAX_PARTS:
            raise Refused(f"The body has more parts than the limit of {MAX_PARTS:,}.")
        parts.append(_Part())

    callbacks: Any = {
        "on_part_begin": begin,
        "on_header_begin": lambda: parts[-1].headers.append((bytearray(), bytearray())),
        "on_header_field": lambda data, start, end: parts[-1].headers[-1][0].extend(data[start:end]),
        "on_header_value": lambda data, start, end: parts[-1].headers[-1][1].extend(data[start:end]),
        "on_part_data": lambda data, start, end: parts[-1].content.extend(data[start:end]),
        "on_end": lambda: ended.append(True),
    }
    try:
        MultipartParser(boundary, callbacks).write(body)
    except ValueError as error:
        raise Refused(f"The body is not multipart: {str(error).rstrip('.')}.") from None
    if not ended:
        raise Refused("The body is not multipart: its closing boundary is missing.")
    return parts
