"""Turns a raw message into the {Item} of its event."""

import base64
import html
import mimetypes
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from email.utils import getaddresses, parsedate_to_datetime, unquote
from typing import Any

from fluxo.schema.specs import write_size
from triggers.kinds.mail.mime import LONGEST_HEADER, Part, Reader, decoded
from triggers.kinds.mail.settings import MailSettings
from triggers.polling.source import Unreadable

MAX_SIZE = 50 * 1024**2
TOO_LARGE = f"The message is larger than {write_size(MAX_SIZE)}, so only its headers were read."
NOT_FETCHED = "Only the headers of the message were read."
_MAX_HEADERS = 500
_DEEPEST_FORWARD = 3
_MAILBOX = re.compile(r'(?:"(?:[^"\\]|\\.)*+"?|\([^()]*+\)|[^,;"])++')
# The name may be an address without quotes, which must not pass for the sender.
_NAME_AND_ADDRESS = re.compile(r'((?:"(?:[^"\\]|\\.)*+"|[^"<(])*+)<([^<>]*+)>\s*+(?:\(.*\))?')
_UNSEEN_HTML = re.compile(
    r"<(style|script|title)\b.*?(</\1\s*>|\Z)|<!--.*?(-->|\Z)", re.DOTALL | re.IGNORECASE
)
_BLOCK_TAG = re.compile(r"</?(br|p|div|tr|li|h[1-6])\b[^<>]*>", re.IGNORECASE)
_CELL_END = re.compile(r"</t[dh]>", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")


def headers_item(raw: bytes, why: str, *, unread: bool) -> dict[str, Any]:
    """Return the item of a message whose body is not at hand."""
    return _envelope(Reader().read(raw, headers_only=True), unread) | {"content_omitted": why}


def header_block(headers: list[dict[str, str]]) -> bytes:
    """Build raw headers from the list of names and values that Gmail and Graph give."""
    lines = (" ".join(f"{header['name']}: {header['value']}".split()) for header in headers)
    return "".join(f"{line}\r\n" for line in lines).encode()


def whole_item(raw: bytes, settings: MailSettings, *, unread: bool) -> dict[str, Any]:
    if len(raw) > MAX_SIZE:
        return headers_item(raw, TOO_LARGE, unread=unread)
    reader = Reader()
    try:
        message = reader.read(raw)
        parts = list(_leaves(message))
        files = list(_attachments(parts, reader))
    except RecursionError:
        raise Unreadable("The parts of the message are nested too deeply.") from None
    body = [part for part in parts if _is_body(part)]
    markup = "\n".join(part.text for part in body if part.declared_type == "text/html")
    text = "\n".join(part.text for part in body if part.declared_type != "text/html")
    return _envelope(message, unread) | {
        "text": text if text.strip() else _text_of(markup),
        "html": markup,
        "attachments": [_file(part, number, settings) for number, part in enumerate(files, 1)],
    }


def _envelope(message: Part, unread: bool) -> dict[str, Any]:
    name, address = next(iter(_addresses(message, "from")), ("", ""))
    headers: dict[str, str] = {}
    for key, value in message.items()[:_MAX_HEADERS]:
        if key.lower() not in headers:
            headers[key.lower()] = decoded(value)
    return {
        "message_id": bare_id(message.get("message-id", "")) or None,
        "subject": decoded(message.get("subject", "")),
        "from": address,
        "from_name": decoded(name),
        "to": [address for _, address in _addresses(message, "to")],
        "cc": [address for _, address in _addresses(message, "cc")],
        "date": _date(message.get("date", "")),
        "unread": unread,
        "text": "",
        "html": "",
        "headers": headers,
        "attachments": [],
        "content_omitted": None,
    }


def bare_id(message_id: str) -> str:
    return message_id.partition(">")[0].rpartition("<")[2].strip()


def _addresses(message: Part, header: str) -> list[tuple[str, str]]:
    """Parse a header one mailbox at a time, because `getaddresses` gives up on a whole list for one flaw."""
    found = []
    for mailbox in _MAILBOX.findall(", ".join(message.get_all(header, []))[:LONGEST_HEADER]):
        if named := _NAME_AND_ADDRESS.fullmatch(mailbox.strip()):
            found.append((unquote(named[1].strip()), named[2].strip()))
        else:
            with suppress(RecursionError):  # comments within comments
                found += getaddresses([mailbox])
    return [(name, address) for name, address in found if "@" in address]


def _date(text: str) -> str | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()


def _leaves(message: Part) -> Iterator[Part]:
    return (part for part in message.walk() if not part.is_multipart())


def _is_body(part: Part) -> bool:
    if part.declared_type.startswith("multipart/"):  # whose boundary never came
        return True
    is_text = part.declared_type in ("text/plain", "text/html")
    return is_text and part.get_content_disposition() != "attachment" and not part.get_filename()


def _attachments(parts: list[Part], reader: Reader, depth: int = 0) -> Iterator[Part]:
    """Collect the attachments. A forwarded message counts as one, and so does each of its own."""
    for part in parts:
        if not _is_body(part):
            yield part
        if part.declared_type == "message/rfc822" and depth < _DEEPEST_FORWARD:
            yield from _attachments(list(_leaves(reader.read(part.content))), reader, depth + 1)


def _file(part: Part, number: int, settings: MailSettings) -> dict[str, Any]:
    content, content_type = part.content, part.declared_type
    # A sender chooses the name, and the receiver of a step may well use it as a path.
    name = re.split(r"[/\\]", decoded(part.get_filename("")) or part.get("content-location", ""))[-1]
    name = re.sub(r"[\x00-\x1f\x7f]", "", name).strip()
    omitted = None
    if not settings.include_content:
        omitted = "include_content is off."
    elif len(content) > settings.max_content_size:
        omitted = f"It is larger than max_content_size, {write_size(settings.max_content_size)}."
    is_picture = content_type.startswith("image/") and "content-id" in part
    return {
        "name": name
        if name.strip(".")
        else f"attachment-{number}{mimetypes.guess_extension(content_type) or ''}",
        "content_type": content_type,
        "size": len(content),
        "inline": is_picture and part.get_content_disposition() != "attachment",
        "content_base64": None if omitted else base64.b64encode(content).decode(),
        "content_omitted": omitted,
    }


def _text_of(markup: str) -> str:
    """Turn HTML into text, so that a filter on the text also works for mail that has only HTML."""
    flowed = _CELL_END.sub(" ", _UNSEEN_HTML.sub("", markup).replace("\n", " "))
    # A number of thousands of digits is more than `int` takes.
    text = html.unescape(re.sub(r"&#[0-9]{10,}", "", _TAG.sub("", _BLOCK_TAG.sub("\n", flowed))))
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))
