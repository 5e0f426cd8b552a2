"""A `File`, an attachment or a file change, as bytes to send."""

import base64
import re
from dataclasses import dataclass
from typing import Any

from runs.actions.base import StepError


@dataclass(frozen=True)
class File:
    name: str
    content: bytes
    content_type: str

    def __str__(self) -> str:
        return f"({self.name}, {len(self.content):,} bytes)"

    def as_value(self) -> dict[str, Any]:
        """Return the file as a value of the type `File`."""
        return {
            "name": self.name,
            "content_type": self.content_type,
            "size": len(self.content),
            "content_base64": base64.b64encode(self.content).decode(),
        }


def is_file(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "name" in value
        and bool({"content_base64", "content_omitted"} & set(value))
    )


def one_line(text: str) -> str:
    """Text for a header, where a line break would start another."""
    return " ".join(text.replace("\0", "").splitlines())


def read_file(value: Any) -> File:
    if not is_file(value):
        raise StepError("A file was expected, with `name` and `content_base64`.")
    name = one_line(str(value["name"] or "file"))
    if value.get("content_base64") is None:
        raise StepError(
            f"The content of {name} is not there: {value.get('content_omitted') or 'it was left out'}"
        )
    try:
        content = base64.b64decode(value["content_base64"])
    except (ValueError, TypeError):
        raise StepError(f"The content of {name} is not base64.") from None
    return File(name, content, _content_type(str(value.get("content_type") or value.get("mime_type"))))


def _content_type(declared: str) -> str:
    """Keep the media type and the charset, and nothing that could break a header."""
    if not (media_type := re.match(r"[\w.+-]+/[\w.+-]+", declared, re.ASCII)):
        return "application/octet-stream"
    charset = re.search(r'; *charset="?([\w.:-]+)', declared, re.ASCII | re.IGNORECASE)
    return media_type[0] + (f"; charset={charset[1]}" if charset else "")
