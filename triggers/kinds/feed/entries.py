"""An entry of any feed format, and the item that it becomes."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urljoin, urlsplit

from fluxo.core.specs import write_size

# A link goes on into mail and chat, where `javascript:` or `data:` would be a hazard.
_SCHEMES = {"http", "https", "ftp", "magnet", "mailto"}


@dataclass(frozen=True, slots=True)
class Enclosure:
    url: str
    content_type: str | None
    size: int | None


@dataclass(slots=True)
class Entry:
    """Ids and links are as the feed has them, so that they stay the same when the feed moves."""

    id: str | None = None
    link: str | None = None
    title: str | None = None  # plain text
    summary: str | None = None
    content: str | None = None
    author: str | None = None
    published: datetime | None = None
    categories: list[str] = field(default_factory=list)
    enclosures: list[Enclosure] = field(default_factory=list)

    @property
    def is_blank(self) -> bool:
        return not any((self.id, self.link, self.title, self.summary, self.content, self.enclosures))

    def item(self, identity: str, base: str, max_content_size: int) -> dict[str, Any]:
        texts = {"summary": self.summary, "content": self.content or self.summary}
        large = [name for name, text in texts.items() if text and _size(text) > max_content_size]
        omitted = f"The {' and the '.join(large)} passed max_content_size, {write_size(max_content_size)}."
        return {
            "id": identity,
            "title": self.title,
            "link": _absolute(self.link, base),
            **texts,
            **dict.fromkeys(large),
            "author": self.author,
            "published": self.published,
            "categories": self.categories,
            "enclosures": [
                {"url": url, "content_type": each.content_type, "size": each.size}
                for each in self.enclosures
                if (url := _absolute(each.url, base))
            ],
            "content_omitted": omitted if large else None,
        }


@dataclass(frozen=True)
class Feed:
    title: str | None
    entries: list[Entry]  # from the top down


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _absolute(link: str | None, base: str) -> str | None:
    with suppress(ValueError):
        if link and urlsplit(url := urljoin(base, link)).scheme in _SCHEMES:
            return url
    return None


def size_in(value: object) -> int | None:
    text = str(value).strip()
    return int(text) if text.isdecimal() and len(text) < 20 else None


def date_in(value: object) -> datetime | None:
    """As ISO 8601 or as in mail: publishers use either in any format."""
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(str(value).strip())
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None
