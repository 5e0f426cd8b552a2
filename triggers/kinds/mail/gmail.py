"""Mail by the Gmail API. The history says what came since the cursor; the store holds every id that was seen.

Without a history, at first or when it has expired, the whole label is listed and compared with the store, so no
date decides what is new. Gmail lists newest first: such a listing is set aside page by page, then read backwards.
"""

import base64
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from fluxo.outbound import OutboundError
from fluxo.schema.problems import unknown
from triggers.kinds.mail import message
from triggers.kinds.mail.kind import GONE, MailKind
from triggers.kinds.mail.settings import GmailSettings
from triggers.oauth import Client, account_of
from triggers.pipeline import Plan
from triggers.polling.source import Found, Page, PollFailed, Skipped, Source

_API = "https://gmail.googleapis.com/gmail/v1/users/me"
_PAGE = 500
_SEARCHED_PER_PAGE = 20  # each costs three requests, and a throttle must not undo many
_SEARCH_LAG_SECONDS = 15 * 60
_LARGEST_RESPONSE = message.MAX_SIZE * 4 // 3 + 64 * 1024
_CHANGES = ["messageAdded", "labelAdded", "labelRemoved"]
_SET_ASIDE, _UNINDEXED = "listed ", "unindexed "  # prefixes of store keys; an id has no space


class Label(Source):
    def pages(self) -> Iterator[Page]:
        self._client = Client(self.poll.credential(), "gmail")
        self._label, self._cursor = self._find_label(), self.poll.cursor
        unindexed = sorted(self.poll.store.scan(_UNINDEXED), key=lambda entry: entry.value)
        yield from self._offer([entry.key.removeprefix(_UNINDEXED) for entry in unindexed])
        if self._cursor.get("label") != self._label:
            yield self._start_listing(primes=self.poll.priming)
        elif "listing" not in self._cursor:
            yield from self._history()
        if "listing" in self._cursor:
            yield from self._list_label()
            yield from self._offer_set_aside()

    def _get(self, path: str, *, unless: int = 0, **query: Any) -> Any:
        """Request JSON from Gmail, or return None if the status is `unless`."""
        response = self._client.request(
            "GET", f"{_API}/{path}", query=query, expect=(unless,), max_size=_LARGEST_RESPONSE
        )
        return self._client.data_in(response) if response.ok else None

    def _moved(self, items: list[Found] | None = None, **changes: Any) -> Page:
        self._cursor = {name: value for name, value in (self._cursor | changes).items() if value is not None}
        return Page(items or [], self._cursor)

    def _find_label(self) -> str:
        folder = self.poll.settings.folder
        if folder.upper() == "INBOX":
            return "INBOX"
        labels = self._get("labels").get("labels", [])
        for label in labels:
            if label["name"].casefold() == folder.casefold():
                return str(label["id"])
        raise PollFailed(unknown("label", folder, [label["name"] for label in labels]), transient=False)

    # The history

    def _history(self) -> Iterator[Page]:
        query = {"labelId": self._label, "historyTypes": _CHANGES, "maxResults": _PAGE}
        query["startHistoryId"] = self._cursor["history_id"]
        while data := self._get("history", unless=404, **query):
            records, query["pageToken"] = data.get("history", []), data.get("nextPageToken")
            yield from self._offer_arrivals(records)
            if not query["pageToken"]:
                # Only now, because this id is the mailbox's newest and not the page's.
                if data["historyId"] != self._cursor["history_id"]:
                    yield self._moved(history_id=data["historyId"])
                return
            if records:
                yield self._moved(history_id=records[-1]["id"])
        self.poll.note("Gmail's history has expired, so the label is listed and compared with what was seen.")
        yield self._start_listing(primes=False)

    def _offer_arrivals(self, records: list[dict[str, Any]]) -> Iterator[Page]:
        """Gmail filters the history by thread, so it also lists the user's own replies. These are left unseen."""
        ids, proven, undecided = [], set(), set()
        for record in records:
            for change in record.get("messagesAdded", []):
                ids.append(id := change["message"]["id"])
                if "labelIds" not in change["message"]:
                    undecided.add(id)
                elif self._label in change["message"]["labelIds"]:
                    proven.add(id)
            ids += (labelled := self._concerned(record.get("labelsAdded", [])))
            proven.update(labelled, self._concerned(record.get("labelsRemoved", [])))
        ids = self._unseen([id for id in ids if id in proven or id in undecided])
        size = _SEARCHED_PER_PAGE if undecided - proven else _PAGE
        for start in range(0, len(ids), size):
            yield from self._offer(
                [id for id in ids[start : start + size] if id in proven or self._has_label(id)]
            )

    def _concerned(self, changes: list[dict[str, Any]]) -> list[str]:
        return [change["message"]["id"] for change in changes if self._label in change["labelIds"]]

    def _has_label(self, id: str) -> bool:
        """A message that is gone counts, so that it gets a verdict which says so."""
        data = self._message(id, "minimal")
        return data is None or self._label in data.get("labelIds", [])

    # The whole label

    def _start_listing(self, *, primes: bool) -> Page:
        # The history id comes first, so that what arrives during the listing is in the history.
        history_id = self._get("profile")["historyId"]
        listing = {"primes": primes, "began": int(time.time()), "set_aside": 0, "next": ""}
        return self._moved(label=self._label, history_id=history_id, listing=listing)

    def _list_label(self) -> Iterator[Page]:
        listing, may_restart = self._cursor["listing"], True
        while listing["next"] is not None:
            unless = 400 if listing["next"] and may_restart else 0
            data = self._list(listing.get("query"), listing["next"], unless=unless)
            if data is None:  # The page token is too old. What came since the first try must not be primed.
                listing, may_restart = listing | {"next": "", "query": f"before:{listing['began']}"}, False
                continue
            ids, primed = self._unseen(_ids_in(data)), []
            listing = listing | {"next": data.get("nextPageToken")}
            if listing["primes"]:
                primed = [self._found(id, primed=True) for id in reversed(ids)]
            elif ids:
                listing["set_aside"] += 1
                self.poll.store.put(f"{_SET_ASIDE}{listing['set_aside']}", ids)
            yield self._moved(primed, listing=listing)

    def _offer_set_aside(self) -> Iterator[Page]:
        for number in range(self._cursor["listing"]["set_aside"], 0, -1):
            if entry := self.poll.store.get(f"{_SET_ASIDE}{number}"):
                yield from self._offer(self._unseen(entry.value[::-1]))
                self.poll.store.delete(entry.key)
        yield self._moved(listing=None)

    def _list(self, search: str | None, token: str | None, *, unless: int = 0, anywhere: bool = False) -> Any:
        query = {"q": search, "pageToken": token or None, "maxResults": _PAGE}
        query |= {"labelIds": None if anywhere else self._label}
        return self._get(
            "messages", unless=unless, includeSpamTrash=anywhere or self._label in ("SPAM", "TRASH"), **query
        )

    # New messages

    def _unseen(self, ids: list[str]) -> list[str]:
        seen = self.poll.store.get_many(ids)
        return [id for id in dict.fromkeys(ids) if id not in seen]

    def _found(self, id: str, *, primed: bool = False, skip: str | None = None) -> Found:
        self.poll.store.put(id, primed=primed)
        return Found(id, ref={"skip": skip}, primed=primed, meta={"folder": self.poll.settings.folder})

    def _offer(self, ids: list[str]) -> Iterator[Page]:
        size = _SEARCHED_PER_PAGE if self.poll.settings.query else _PAGE
        for start in range(0, len(ids), size):
            yield Page([found for id in ids[start : start + size] if (found := self._against_query(id))])

    def _against_query(self, id: str) -> Found | None:
        """Say whether a search with the query finds the message. None means that the search lags behind."""
        store, query, skip = self.poll.store, self.poll.settings.query, None
        if query and (data := self._message(id, "minimal")):
            arrived = int(data["internalDate"]) // 1000
            around = f"after:{arrived - 2} before:{arrived + 2}"
            if not self._search_finds(id, around):
                since = entry.value if (entry := store.get(_UNINDEXED + id)) else int(time.time())
                if time.time() - since < _SEARCH_LAG_SECONDS:
                    store.put(id, primed=False)
                    store.put(_UNINDEXED + id, since)
                    self.poll.note(
                        f"Gmail's search does not know the message {id} yet. The next poll asks again."
                    )
                    return None
            if not self._search_finds(id, f"({query}) {around}"):
                skip = f"the search {query} does not find it"
        store.delete(_UNINDEXED + id)
        return self._found(id, skip=skip)

    def _search_finds(self, id: str, search: str) -> bool:
        data = self._list(search, None, anywhere=True)
        while id not in _ids_in(data) and data.get("nextPageToken"):
            data = self._list(search, data["nextPageToken"], anywhere=True)
        return id in _ids_in(data)

    def _message(self, id: str, format: str) -> Any:
        return self._get(f"messages/{quote(id, safe='')}", unless=404, format=format)

    def load(self, found: Found) -> Any:
        if found.ref["skip"]:
            raise Skipped(found.ref["skip"])
        try:
            data = self._message(found.id, "raw")
        except OutboundError as error:
            if error.transient:
                raise
            data = self._message(found.id, "metadata")  # it is too large, or else this fails likewise
        if data is None:
            raise Skipped(GONE)
        labels = data.get("labelIds", [])
        if "DRAFT" in labels and self._label != "DRAFT":
            raise Skipped("it is a draft")
        if "raw" not in data:
            headers = message.header_block(data["payload"]["headers"])
            return message.headers_item(headers, message.TOO_LARGE, unread="UNREAD" in labels)
        raw = base64.urlsafe_b64decode(data.pop("raw") + "==")  # Gmail may leave the padding out
        return message.whole_item(raw, self.poll.settings, unread="UNREAD" in labels)


def _ids_in(listing: dict[str, Any]) -> list[str]:
    return [each["id"] for each in listing.get("messages", [])]


class Gmail(MailKind):
    name, label, Settings, Source = "gmail", "Gmail", GmailSettings, Label
    description = "A new message under a Gmail label."
    credential_types = ("google",)

    def watches(self, plan: Plan) -> str:
        return f"{account_of(plan.credential())}: {plan.settings.folder.casefold()}"
