"""One poll of a feed: a conditional request, then the entries that were not seen before."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta
from email.message import Message
from itertools import islice
from typing import Any
from urllib.parse import urljoin

from fluxo import outbound
from fluxo.outbound import Response
from triggers.kinds.feed import identities, reader
from triggers.kinds.feed.entries import BadFeed, Entry, Feed
from triggers.kinds.feed.items import item_of
from triggers.kinds.feed.location import Location, authorization, check_hosts
from triggers.polling.source import Found, Page, PollFailed, Source

MAX_SIZE = 20 * 1024**2
_TIMEOUT = 60
_PAGE = 250
_ACCEPT = "application/atom+xml, application/rss+xml, application/feed+json, application/xml;q=0.9, */*;q=0.8"
_CONDITIONS = {"etag": "If-None-Match", "last_modified": "If-Modified-Since"}
_BLANK = "It has no id, link, title or content."


class FeedSource(Source):
    def pages(self) -> Iterator[Page]:
        self.location = Location.of(self.poll.plan)
        check_hosts(self.poll.plan, self.location)
        self.is_private = self.location.is_secret or bool(self.poll.plan.spec.credential)
        response = self._fetch()
        if response.status == 304:
            return
        cursor = self._cursor_after(response)
        if cursor["digest"] != self.poll.cursor.get("digest"):  # many servers ignore conditions
            feed = _read(response)
            cursor |= {"title": feed.title and feed.title[:200], "entries": len(feed.entries)}
            yield from self._new_in(
                feed, urljoin(response.url, "/") if self.location.is_secret else response.url
            )
        # Last, or a poll that dies halfway would be answered with 304 and never see the rest.
        if cursor != self.poll.cursor:
            yield Page(cursor=cursor)

    def _new_in(self, feed: Feed, base: str) -> Iterator[Page]:
        new = identities.new_entries(feed.entries, self.poll.store)
        while part := list(islice(new, _PAGE)):
            yield Page([self._found(identity, entry, base) for identity, entry in part])

    def _found(self, identity: str, entry: Entry, base: str) -> Found:
        item = item_of(entry, identity, base, self.poll.settings.max_content_size)
        return Found(identity, item, date=entry.published, unreadable=_BLANK if entry.is_blank else None)

    def _fetch(self) -> Response:
        moved_to = None if self.is_private else self.poll.cursor.get("moved_to")
        response = self._get(moved_to or self.location.url)
        if moved_to and response.status in (404, 410):  # the move may have been a mistake that was undone
            response = self._get(self.location.url)
        if not response.ok and not (response.status == 304 and self.poll.cursor.keys() & _CONDITIONS):
            raise self._refusal(response)
        return response

    def _get(self, url: str) -> Response:
        self.asked, cursor = url, self.poll.cursor
        headers = {"Accept": _ACCEPT} | {
            name: cursor[key] for key, name in _CONDITIONS.items() if key in cursor
        }
        if has_credential := bool(self.poll.plan.spec.credential):
            headers["Authorization"] = authorization(self.poll.credential())
        return outbound.request(
            "GET", url, headers=headers, timeout=_TIMEOUT, max_size=MAX_SIZE, same_host_only=has_credential
        )

    def _refusal(self, response: Response) -> PollFailed:
        said = f"{self.location.host} answered {response.status}"
        if response.status == 410:
            return PollFailed(
                f"{said}: the feed is gone for good.", transient=False, retry_after=timedelta(days=1)
            )
        if response.status in (401, 403):
            slug = self.poll.plan.spec.credential
            said += f': it refuses the credential "{slug}"' if slug else ": the feed may need a credential"
        return PollFailed(f"{said}.", transient=response.transient, retry_after=response.retry_after)

    def _cursor_after(self, response: Response) -> dict[str, Any]:
        old, headers = self.poll.cursor, response.headers
        validators = {"etag": headers.get("etag"), "last_modified": headers.get("last-modified")}
        if validators["last_modified"] == headers.get("date"):
            del validators["last_modified"]  # it could change again within that second (RFC 9110, 8.8.2.2)
        cursor: dict[str, Any] = {key: old[key] for key in ("title", "entries") if key in old}
        cursor |= {
            key: text for key, text in validators.items() if text and text.isascii() and text.isprintable()
        }
        cursor["digest"] = hashlib.sha256(response.body).hexdigest()[:32]
        # The cursor is shown, so a URL that may hold a secret is followed anew each time.
        if (
            not self.is_private
            and (url := response.url if response.moved_permanently else self.asked) != self.location.url
        ):
            cursor["moved_to"] = url
        return cursor


def _read(response: Response) -> Feed:
    header = Message()
    header["content-type"] = response.headers.get("content-type", "")
    try:
        # Several times what an ordinary feed of this size takes. The poll's own deadline caps it.
        seconds = outbound.Deadline(15 + 15 * len(response.body) / 1024**2).seconds
        feed = reader.read(response.body, header.get_content_charset(), seconds)
    except BadFeed as error:
        raise PollFailed(str(error)) from None
    if feed is None:
        what = "a web page, not" if header.get_content_type() == "text/html" else "not"
        what = what if response.body.strip() else "empty, not"
        raise PollFailed(f"The response is {what} an RSS, Atom or JSON feed.")
    return feed
