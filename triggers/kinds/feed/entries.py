"""An entry of any feed format."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from feedparser.datetimes.rfc822 import timezone_names

_TIME = r"(?P<time>\d:\d\d(?::\d\d)?)"
_COMMENT = r"(?: ?\([^()]*\))?$"
_OFFSET = re.compile(_TIME + r"(?: ?(?:GMT|UTC?) ?| )([+-])(\d\d?):?(\d\d)?" + _COMMENT, re.IGNORECASE)
_ZONE_NAME = re.compile(_TIME + r" ?([A-Za-z][\w/+-]*)" + _COMMENT)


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


def with_plain_zone(text: str) -> str | None:
    """Write a zone such as GMT+7 as +0700, or return None if it is unknown. The parsers take both for UTC."""
    text = " ".join(text.split())
    if found := _OFFSET.search(text):
        return f"{text[: found.end('time')]} {found[2]}{found[3]:0>2}{found[4] or '00'}"
    if not (found := _ZONE_NAME.search(text)):
        return text
    hours = (timezone_names | {"utc": 0}).get(found[2].lower())
    return None if hours is None else f"{text[: found.end('time')]} {hours:+03}00"


def date_in(value: object) -> datetime | None:
    """Parse a date in ISO 8601 or in the form of mail, since publishers use either in any feed format."""
    if (text := with_plain_zone(str(value))) is None:
        return None
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None
