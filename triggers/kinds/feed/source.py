"""One look at a feed: a conditional request, then the entries that were not seen before."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta
from email.message import Message
from itertools import islice
from typing import Any
from urllib.parse import urljoin

from fluxo import outbound
from fluxo.outbound import Answer
from triggers.kinds.feed import identities, reader
from triggers.kinds.feed.entries import BadFeed, Entry, Feed
from triggers.kinds.feed.items import item_of
from triggers.kinds.feed.location import Address, authorization, check_hosts
from triggers.polling.source import Found, LookFailed, Page, Source

MAX_SIZE = 20 * 1024**2
_TIMEOUT = 60
_PAGE = 250
_ACCEPT = "application/atom+xml, application/rss+xml, application/feed+json, application/xml;q=0.9, */*;q=0.8"
_CONDITIONS = {"etag": "If-None-Match", "last_modified": "If-Modified-Since"}
_BLANK = "It has no id, link, title or content."


class FeedSource(Source):
    def pages(self) -> Iterator[Page]:
        self.address = Address.of(self.look.plan)
        check_hosts(self.look.plan, self.address)
        self.is_private = self.address.is_secret or bool(self.look.plan.spec.credential)
        answer = self._fetch()
        if answer.status == 304:
            return
        cursor = self._cursor_after(answer)
        if cursor["digest"] != self.look.cursor.get("digest"):  # many servers ignore conditions
            feed = _read(answer)
            cursor |= {"title": feed.title and feed.title[:200], "entries": len(feed.entries)}
            yield from self._new_in(feed, urljoin(answer.url, "/") if self.address.is_secret else answer.url)
        # Last, or a look that dies halfway would be answered with 304 and never see the rest.
        if cursor != self.look.cursor:
            yield Page(cursor=cursor)

    def _new_in(self, feed: Feed, base: str) -> Iterator[Page]:
        new = identities.new_entries(feed.entries, self.look.store)
        while part := list(islice(new, _PAGE)):
            yield Page([self._found(identity, entry, base) for identity, entry in part])

    def _found(self, identity: str, entry: Entry, base: str) -> Found:
        item = item_of(entry, identity, base, self.look.settings.max_content_size)
        return Found(identity, item, date=entry.published, unreadable=_BLANK if entry.is_blank else None)

    def _fetch(self) -> Answer:
        moved_to = None if self.is_private else self.look.cursor.get("moved_to")
        answer = self._get(moved_to or self.address.url)
        if moved_to and answer.status in (404, 410):  # the move may have been a mistake that was undone
            answer = self._get(self.address.url)
        if not answer.ok and not (answer.status == 304 and self.look.cursor.keys() & _CONDITIONS):
            raise self._refusal(answer)
        return answer

    def _get(self, url: str) -> Answer:
        self.asked, cursor = url, self.look.cursor
        headers = {"Accept": _ACCEPT} | {
            name: cursor[key] for key, name in _CONDITIONS.items() if key in cursor
        }
        if has_credential := bool(self.look.plan.spec.credential):
            headers["Authorization"] = authorization(self.look.credential())
        return outbound.request(
            "GET", url, headers=headers, timeout=_TIMEOUT, max_size=MAX_SIZE, same_host_only=has_credential
        )

    def _refusal(self, answer: Answer) -> LookFailed:
        said = f"{self.address.host} answered {answer.status}"
        if answer.status == 410:
            return LookFailed(
                f"{said}: the feed is gone for good.", passing=False, retry_after=timedelta(days=1)
            )
        if answer.status in (401, 403):
            slug = self.look.plan.spec.credential
            said += f': it refuses the credential "{slug}"' if slug else ": the feed may need a credential"
        return LookFailed(f"{said}.", passing=answer.passing, retry_after=answer.retry_after)

    def _cursor_after(self, answer: Answer) -> dict[str, Any]:
        old, headers = self.look.cursor, answer.headers
        validators = {"etag": headers.get("etag"), "last_modified": headers.get("last-modified")}
        if validators["last_modified"] == headers.get("date"):
            del validators["last_modified"]  # it could change again within that second (RFC 9110, 8.8.2.2)
        cursor: dict[str, Any] = {key: old[key] for key in ("title", "entries") if key in old}
        cursor |= {
            key: text for key, text in validators.items() if text and text.isascii() and text.isprintable()
        }
        cursor["digest"] = hashlib.sha256(answer.body).hexdigest()[:32]
        # The cursor is shown, so an address that may hold a secret is followed anew each time.
        if (
            not self.is_private
            and (url := answer.url if answer.moved_permanently else self.asked) != self.address.url
        ):
            cursor["moved_to"] = url
        return cursor


def _read(answer: Answer) -> Feed:
    header = Message()
    header["content-type"] = answer.headers.get("content-type", "")
    try:
        # Several times what an ordinary feed of this size takes. The look's own deadline caps it.
        seconds = outbound.Deadline(15 + 15 * len(answer.body) / 1024**2).seconds
        feed = reader.read(answer.body, header.get_content_charset(), seconds)
    except BadFeed as error:
        raise LookFailed(str(error)) from None
    if feed is None:
        what = "a web page, not" if header.get_content_type() == "text/html" else "not"
        what = what if answer.body.strip() else "empty, not"
        raise LookFailed(f"The answer is {what} an RSS, Atom or JSON feed.")
    return feed
