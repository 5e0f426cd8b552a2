"""RSS, Atom and RDF, through feedparser."""

import html
import io
import re
import sys
from calendar import timegm
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import feedparser

from triggers.kinds.feed.entries import BadFeed, Enclosure, Entry, Feed, date_in, size_in, with_plain_zone

_LONGEST_PROLOG = 16 * 1024
_MOST_EXPANDED = 100 * 1024**2
_FIRST_ELEMENT = re.compile(rb"<\w")
_LAST_TAG = re.compile(rb"</(?:[\w-]{1,50}:)?(?:rss|feed|rdf)\s*>", re.IGNORECASE)
_CHARACTER_REFERENCE = re.compile(rb"&#(?:[xX]([0-9a-fA-F]+)|([0-9]+));?")
_TWELVE_HOURS = re.compile(r"\d ?[AP]M\b", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")


def read(body: bytes, charset: str | None) -> Feed | None:
    """Parse an XML feed, or return None if the document is not one."""
    body = _CHARACTER_REFERENCE.sub(_valid_reference, body.lstrip())
    narrow = body.replace(b"\0", b"")  # so that markup is found in UTF-16 too
    if not (first := _FIRST_ELEMENT.search(narrow, endpos=_LONGEST_PROLOG)):
        return None
    prolog = narrow[: first.start()]
    if b"<!ENTITY" in narrow[:_LONGEST_PROLOG] and len(prolog) * narrow.count(b"&") > _MOST_EXPANDED:
        raise BadFeed("The feed declares entities that would make it too large.")
    # Servers get the media type wrong, and without `content-location` relative ids stay as they are.
    headers = {"content-type": f"application/xml; charset={charset}" if charset else "application/xml"}
    parsed = feedparser.parse(io.BytesIO(body), response_headers=headers)  # bytes could name a file
    if not parsed.get("version"):
        return None
    # Half an entry would fire with half an id, and half a feed would prime only half.
    if parsed.bozo and not _LAST_TAG.search(narrow):
        raise BadFeed("The feed breaks off before its end.")
    return Feed(_title(parsed.feed), [_entry(each) for each in parsed.entries])


def _valid_reference(found: re.Match[bytes]) -> bytes:
    """Replace a reference to an invalid character, on which feedparser would fail the whole feed."""
    digits = (found[1] or found[2]).lstrip(b"0")[:9] or b"0"
    code = int(digits, 16 if found[1] else 10)
    return b"&#xFFFD;" if code > sys.maxunicode or 0xD800 <= code <= 0xDFFF else found[0]


def _title(element: Any) -> str | None:
    title = element.get("title") or ""
    if "html" in element.get("title_detail", {}).get("type", ""):
        title = html.unescape(_TAG.sub("", title))
    return title.strip() or None


def _entry(entry: Any) -> Entry:
    # feedparser offers a guid as the link, also where it is only a number.
    link = entry.get("link")
    is_only_an_id = link and link == entry.get("id") and "://" not in link and not entry.get("links")
    return Entry(
        id=entry.get("id") or None,
        link=None if is_only_an_id else link or None,
        title=_title(entry),
        summary=entry.get("summary") or None,
        content=max((each.get("value") or "" for each in entry.get("content", ())), key=len, default="")
        or None,
        author=entry.get("author_detail", {}).get("name") or entry.get("author") or None,
        published=_date(entry),
        categories=[tag["term"] for tag in entry.get("tags", ()) if tag.get("term")],
        enclosures=[
            Enclosure(each["href"], each.get("type"), size_in(each.get("length")))
            for each in entry.get("links", ())
            if each.get("rel") == "enclosure" and each.get("href")
        ],
    )


def _date(entry: Any) -> datetime | None:
    fields = dict(dict.items(entry))  # its own lookup swaps these names, with a warning
    for name in ("published", "updated"):
        text, parts = fields.get(name), fields.get(f"{name}_parsed")
        if not text or _TWELVE_HOURS.search(text):  # both parsers would take "PM" for a time zone
            continue
        if with_plain_zone(text) is None:
            continue
        # feedparser reads more ways to write a day, but fewer to write a zone.
        if with_plain_zone(text) != text and (moment := date_in(text)):
            return moment
        with suppress(ValueError, OverflowError):
            if moment := datetime.fromtimestamp(timegm(parts), UTC) if parts else date_in(text):
                return moment
    return None
