"""JSON Feed 1.0 and 1.1. A field of the wrong type counts as missing."""

from decimal import Decimal
from json import loads
from typing import Any

from feedparser.sanitizer import _sanitize_html

from triggers.kinds.feed.entries import BadFeed, Enclosure, Entry, Feed, date_in, size_in


def read(body: bytes) -> Feed | None:
    """Parse a JSON Feed, or return None if the document is not one."""
    try:
        # The standard reader takes a BOM, and the half of an emoji that a cut-off summary ends in.
        document = loads(body, parse_float=Decimal, strict=False)
    except (ValueError, ArithmeticError, RecursionError):
        raise BadFeed("The feed starts like JSON, but is not valid JSON.") from None
    if not isinstance(document.get("items"), list) or "version" not in document:
        return None
    entries = [_entry(item, document) if isinstance(item, dict) else Entry() for item in document["items"]]
    return Feed(_text(document.get("title")), entries)


def _entry(item: dict[str, Any], feed: dict[str, Any]) -> Entry:
    markup, own_id = _text(item.get("content_html")), item.get("id")
    return Entry(
        id=str(own_id) if type(own_id) in (int, Decimal) else _text(own_id),
        link=_text(item.get("url")) or _text(item.get("external_url")),
        title=_text(item.get("title")),
        summary=_text(item.get("summary")),
        content=_sanitize_html(markup, "utf-8", "text/html") if markup else _text(item.get("content_text")),
        author=_author(item) or _author(feed),
        published=date_in(item.get("date_published")) or date_in(item.get("date_modified")),
        categories=_list(item.get("tags"), str),
        enclosures=[
            Enclosure(url, _text(each.get("mime_type")), size_in(each.get("size_in_bytes")))
            for each in _list(item.get("attachments"), dict)
            if (url := _text(each.get("url")))
        ],
    )


def _text(value: Any) -> str | None:
    return (value.strip().encode(errors="replace").decode() or None) if isinstance(value, str) else None


def _list(value: Any, of: type) -> list[Any]:
    return [each for each in value if isinstance(each, of)] if isinstance(value, list) else []


def _author(holder: dict[str, Any]) -> str | None:
    authors = _list(holder.get("authors"), dict) or _list([holder.get("author")], dict)
    return _text(authors[0].get("name")) if authors else None
