"""Stand-ins for the mail APIs of Google and Microsoft, with the habits that their documents describe."""

import base64
import email
import itertools
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlencode

from tests.support.providers import ACCOUNT, google_error, graph_error


def letter(subject, *, body="Hello.", **headers):
    """A plain message. Write a header's name with _ for -, and None to leave it out."""
    usual = {"From": "Ann <ann@example.com>", "To": ACCOUNT, "Date": "Mon, 4 Jan 2027 12:00:00 +0100"}
    usual |= {"Subject": subject, "Message_ID": f"<{re.sub(r'[^0-9A-Za-z]', '-', subject)}@example.com>"}
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in (usual | headers).items() if value]
    return "\r\n".join([*lines, "", ""]).encode() + (body if isinstance(body, bytes) else body.encode())


@dataclass
class Stored:
    id: str
    raw: bytes
    folder: str
    read: bool
    received: float

    @property
    def headers(self):
        head = email.message_from_string(self.raw.partition(b"\r\n\r\n")[0].decode(errors="replace"))
        return [{"name": name, "value": value} for name, value in head.items()]

    def header(self, name):
        return next((each["value"] for each in self.headers if each["name"].lower() == name), None)


class _Mailbox:
    def __init__(self, providers, page_size=3):
        self.providers, self.page_size = providers, page_size
        self.messages, self.changes, self._numbers = {}, [], itertools.count(1)
        self.folders = {"INBOX": self.inbox}  # ids by name
        self._oldest_cursor = 0
        providers.apis[self.host] = self.response

    def credential(self, **more):
        return self.providers.credential(self.credential_type, **more)

    def add(self, *messages, folder="INBOX", read=False, received=None):
        for raw in messages:
            time.sleep(1e-5)  # two messages of one microsecond would have no order
            id = self.id_format.format(next(self._numbers))
            self.messages[id] = Stored(id, raw, self._folder(folder), read, received or time.time())
            self.changes.append(("added", self.messages[id], self._folder(folder)))

    def find(self, subject):
        return next(each for each in self.messages.values() if each.header("subject") == subject)

    def delete(self, subject):
        stored = self.messages.pop(self.find(subject).id)
        self.changes.append(("left", stored, stored.folder))

    def move(self, subject, folder):
        stored = self.find(subject)
        self.changes += [("left", stored, stored.folder), ("moved", stored, self._folder(folder))]
        stored.folder = self._folder(folder)

    def mark_read(self, subject):
        (stored := self.find(subject)).read = True
        self.changes.append(("read", stored, stored.folder))

    def expire_cursors(self):
        self.changes.append(("other", None, None))
        self._oldest_cursor = len(self.changes)

    def _folder(self, name):
        return self.folders.setdefault(name, f"Label_{len(self.folders)}")


class Gmail(_Mailbox):
    """A history id is ten times the number of changes. Of a search, it knows dates and words in the message."""

    host, credential_type, inbox, id_format = "gmail.googleapis.com", "google", "INBOX", "{:016x}"
    listing, fetching = "/history", "format=raw"
    throttle = (
        *google_error(403, "userRateLimitExceeded", "User Rate Limit Exceeded"),
        {"Retry-After": "600"},
    )

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.unindexed, self.drafts, self.in_every_thread = set(), set(), set()  # ids
        self.history_has_labels = True  # which Google does not promise

    def response(self, call):
        what, _, id = call.path.removeprefix("/gmail/v1/users/me/").partition("/")
        if what == "profile":
            return 200, {"emailAddress": ACCOUNT, "historyId": str(10 * len(self.changes))}
        if what == "labels":
            return 200, {"labels": [{"id": id, "name": name} for name, id in self.folders.items()]}
        if what == "history":
            return self._history(call)
        return self._message(id, call.query["format"]) if id else self._list(call.query)

    def _history(self, call):
        start = int(call.query["startHistoryId"]) // 10
        if start < self._oldest_cursor:
            return google_error(404, "notFound", "Requested entity was not found.")
        start, records = int(call.query.get("pageToken", start)), []
        end = start + self.page_size
        for number, (what, stored, label) in enumerate(self.changes[start:end], start + 1):
            if label != call.query["labelId"] and not (stored and stored.id in self.in_every_thread):
                continue
            change = {"message": {"id": stored.id, "threadId": stored.id}}
            if self.history_has_labels:
                change["message"]["labelIds"] = [label]
            if what == "left" and stored.id in self.messages and "labelRemoved" in call.lists["historyTypes"]:
                records.append({"id": str(10 * number), "labelsRemoved": [change | {"labelIds": [label]}]})
            elif what == "added" and "messageAdded" in call.lists["historyTypes"]:
                records.append({"id": str(10 * number), "messagesAdded": [change]})
            elif what == "moved" and "labelAdded" in call.lists["historyTypes"]:
                records.append({"id": str(10 * number), "labelsAdded": [change | {"labelIds": [label]}]})
        page = {"historyId": str(10 * len(self.changes))} | ({"history": records} if records else {})
        return 200, page | ({"nextPageToken": str(end)} if end < len(self.changes) else {})

    def _list(self, query):
        below = query.get("pageToken", "g")
        found = (
            {"id": each.id, "threadId": each.id}
            for each in reversed(self.messages.values())
            if each.id < below and each.folder == query.get("labelIds", each.folder)
            if all(self._fits(each, word.strip("()")) for word in query.get("q", "").split())
        )
        if not (page := list(itertools.islice(found, self.page_size))):
            return 200, {"resultSizeEstimate": 0}
        return 200, {"messages": page} | ({"nextPageToken": page[-1]["id"]} if next(found, None) else {})

    def _fits(self, stored, word):
        name, _, value = word.partition(":")
        if stored.id in self.unindexed:
            return False
        if name in ("after", "before"):
            return (stored.received > int(value)) == (name == "after")
        return word.encode() in stored.raw

    def _message(self, id, format):
        if not (stored := self.messages.get(id)):
            return google_error(404, "notFound", "Requested entity was not found.")
        labels = [stored.folder] + ["UNREAD"] * (not stored.read) + ["DRAFT"] * (id in self.drafts)
        data = {"id": id, "labelIds": labels, "internalDate": str(int(stored.received * 1000))}
        if format == "raw":
            data["raw"] = base64.urlsafe_b64encode(stored.raw).decode().rstrip("=")
        return 200, data | ({"payload": {"headers": stored.headers}} if format == "metadata" else {})


class Graph(_Mailbox):
    """Its ids need escaping, and a page comes in reverse order."""

    host, credential_type, inbox, id_format = "graph.microsoft.com", "microsoft", "inbox", "AAk/{:08}+="
    listing, fetching = "/delta", "$value"
    throttle = graph_error(429, "ApplicationThrottled", "Too many requests.", {"Retry-After": "600.128"})
    expired = graph_error(410, "SyncStateNotFound", "The sync state generation is not found.")

    def response(self, call):
        path = re.fullmatch(rf"/v1\.0/(?:me|users/{ACCOUNT})/(.*)", call.path)[1]
        if path == "mailFolders/inbox":
            return 200, {"totalItemCount": len(self.messages)}
        assert 'IdType="ImmutableId"' in call.headers["Prefer"]
        if found := re.fullmatch(r"messages/(.*?)(/\$value)?", path):
            if not (stored := self.messages.get(found[1])):
                return graph_error(
                    404, "ErrorItemNotFound", "The specified object was not found in the store."
                )
            return 200, stored.raw if found[2] else {"internetMessageHeaders": stored.headers}
        if found := re.fullmatch(r"mailFolders/(.*)/messages/delta", path):
            return self._delta(call, found[1])
        return self._folders(re.fullmatch(r"mailFolders(?:/(.*)/childFolders)?", path)[1])

    def _folders(self, parent):
        paths = ((name.rpartition("/"), id) for name, id in self.folders.items())
        found = [
            {"id": id, "displayName": name}
            for (above, _, name), id in paths
            if self.folders.get(above) == parent
        ]
        return 200, {"value": found}

    def _delta(self, call, folder):
        def link(name, **query):
            return {f"@odata.{name}": f"https://{self.host}{call.path}?{urlencode(query)}"}

        at = int(call.query.get("at", len(self.changes)))
        if at < self._oldest_cursor:
            return self.expired
        if "$deltatoken" in call.query:
            end = min(at + self.page_size, len(self.changes))
            value = [
                self._entry(stored, what) for what, stored, where in self.changes[at:end] if where == folder
            ]
            name = "nextLink" if end < len(self.changes) else "deltaLink"
            return 200, {"value": value[::-1]} | link(name, at=end, **{"$deltatoken": "x"})
        after = call.query.get("$skiptoken", "")
        rest = (each for each in self.messages.values() if each.folder == folder and each.id > after)
        page = list(itertools.islice(rest, self.page_size))
        value = {"value": [self._entry(each, "added") for each in reversed(page)]}
        if next(rest, None):
            return 200, value | link("nextLink", at=at, **{"$skiptoken": page[-1].id})
        return 200, value | link("deltaLink", at=at, **{"$deltatoken": "x"})

    def _entry(self, stored, what):
        if what == "left":
            return {"id": stored.id, "@removed": {"reason": "deleted"}}
        entry = {"id": stored.id, "isRead": stored.read}
        if what == "read":
            return entry
        received = datetime.fromtimestamp(stored.received, UTC).isoformat().replace("+00:00", "Z")
        names = {"subject": stored.header("subject"), "internetMessageId": stored.header("message-id")}
        return entry | names | {"receivedDateTime": received}
