"""An entry of any feed format."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


class BadFeed(Exception):
    """A feed cannot be read. The message is a sentence for the user."""


@dataclass(frozen=True, slots=True)
class Enclosure:
    url: str
    content_type: str | None
    size: int | None


@dataclass(slots=True)
class Entry:
    """An entry. Its ids and links are as the feed has them, so that they stay the same when the feed moves."""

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


@dataclass(frozen=True)
class Feed:
    title: str | None
    entries: list[Entry]  # from the top down


def size_in(value: object) -> int | None:
    text = str(value).strip()
    return int(text) if text.isdecimal() and len(text) < 20 else None


def date_in(value: object) -> datetime | None:
    """Parse a date in ISO 8601 or in the form of mail, since publishers use either in any feed format."""
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(str(value).strip())
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None
