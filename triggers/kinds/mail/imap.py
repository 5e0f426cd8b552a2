"""Mail by IMAP. A message is its UID, which holds as long as the folder's UIDVALIDITY does.

A new UIDVALIDITY means that the server has numbered everything anew. For that day, the store counts the
messages by a fingerprint of their headers: those that were there before are passed over, whatever their dates.
"""

import imaplib
from collections.abc import Iterator
from typing import Any

from fluxo.db.keys import digest
from fluxo.schema.problems import unknown
from triggers.kinds.mail import message
from triggers.kinds.mail.imap_session import Account, Session, said, sign_in, worded
from triggers.kinds.mail.kind import GONE, MailKind
from triggers.pipeline import Plan
from triggers.polling.source import Found, Page, PollFailed, Skipped, Source

_PAGE = 250
_SEARCHED_AT_ONCE = 50_000  # the response is one line, and imaplib takes a million bytes
_LISTED = ["FLAGS", "RFC822.SIZE", "BODY.PEEK[HEADER.FIELDS (MESSAGE-ID DATE FROM TO CC SUBJECT RECEIVED)]"]


class Mailbox(Source):
    _session: Session | None = None

    def pages(self) -> Iterator[Page]:
        self._account = Account.of(self.poll.credential())
        with worded(self._account):
            self._session = session = sign_in(self.poll.credential())
            status = self._examine(session)
            self._validity, cursor = status[b"UIDVALIDITY"], self.poll.cursor
            is_rebuilt = cursor.get("uidvalidity", self._validity) != self._validity
            last = 0 if is_rebuilt else cursor.get("uid", 0)
            uids = _uids_after(session, last, status)
            if is_rebuilt:
                self.poll.note(
                    f"The folder was reset: its UIDVALIDITY went from {cursor['uidvalidity']} to "
                    f"{self._validity}. Messages that were there before are known by their headers."
                )
            if is_rebuilt or not cursor:
                # Priming a large folder can take several polls, and mail that comes meanwhile is new.
                primed = max(uids, default=0) if self.poll.priming else 0
                cursor = {"uidvalidity": self._validity, "uid": 0, "primed_up_to": primed}
                yield Page(cursor=cursor)
            for start in range(0, len(uids), _PAGE):
                part = uids[start : start + _PAGE]
                yield Page(self._list(session, part, cursor["primed_up_to"]), cursor | {"uid": part[-1]})

    def _examine(self, session: Session) -> dict[bytes, Any]:
        folder = self.poll.settings.folder
        try:
            return dict(session.select_folder(folder, readonly=True))
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error as error:
            names = [str(name) for _, _, name in session.list_folders()]
            if folder in names or folder.upper() == "INBOX":
                raise PollFailed(f'The folder "{folder}" cannot be opened: {said(error)}') from None
            raise PollFailed(unknown("folder", folder, names), transient=False) from None

    def _list(self, session: Session, uids: list[int], primed_up_to: int) -> list[Found]:
        responses = session.fetch(uids, _LISTED)
        listed = []
        for uid in uids:
            if (headers := _body_in(responses.get(uid, {}))) is None:
                self._require_gone(session, uid)
            else:
                listed.append(self._found(uid, headers, responses[uid], primed=uid <= primed_up_to))
        stored = self.poll.store.get_many(found.ref["fingerprint"] for found in listed)
        counts = {key: entry.value for key, entry in stored.items()}
        return [found for found in listed if self._count(found, counts)]

    def _found(self, uid: int, headers: bytes, response: dict[bytes, Any], *, primed: bool) -> Found:
        item = message.headers_item(
            headers, message.NOT_FETCHED, unread=b"\\Seen" not in response.get(b"FLAGS", ())
        )
        size = response.get(b"RFC822.SIZE", 0)
        # Moving to another server can change a message's size, so that only stands in for a missing id.
        fingerprint = digest(sorted(item["headers"].items()), item["message_id"] or size).hex
        ref = {"uidvalidity": self._validity, "uid": uid, "size": size, "fingerprint": fingerprint}
        meta = {"folder": self.poll.settings.folder, "uid": uid}
        return Found(f"{self._validity}:{uid}", item, ref, primed=primed, meta=meta)

    def _count(self, found: Found, counts: dict[str, Any]) -> bool:
        """Return whether it is one more than there were with its fingerprint before the folder was last reset."""
        key = found.ref["fingerprint"]
        count = counts.get(key, {"uidvalidity": self._validity, "now": 0, "before": 0})
        if count["uidvalidity"] != self._validity:
            count = count | {
                "uidvalidity": self._validity,
                "now": 0,
                "before": max(count["now"], count["before"]),
            }
        counts[key] = count = count | {"now": count["now"] + 1, "uid": found.ref["uid"]}
        count.setdefault("primed", found.primed)
        self.poll.store.put(key, count, alt=found.item["message_id"], primed=count["primed"])
        return bool(count["now"] > count["before"])

    def load(self, found: Found) -> Any:
        assert self._session
        uid, is_large = self._uid_today(found.ref), found.ref["size"] > message.MAX_SIZE
        with worded(self._account):
            # PEEK, so that the message stays unread even on a server that ignores EXAMINE.
            response = self._session.fetch([uid], ["BODY.PEEK[HEADER]" if is_large else "BODY.PEEK[]"])
            if (raw := _body_in(response.get(uid, {}))) is None:
                self._require_gone(self._session, uid)
                raise Skipped(GONE)
        if is_large:
            return message.headers_item(raw, message.TOO_LARGE, unread=found.item["unread"])
        return message.whole_item(raw, self.poll.settings, unread=found.item["unread"])

    def _uid_today(self, ref: dict[str, Any]) -> int:
        """Find the message's current UID, since the folder may have been reset while it waited."""
        if ref["uidvalidity"] == self._validity:
            return int(ref["uid"])
        entry = self.poll.store.get(ref["fingerprint"])
        if entry is None or entry.value["uidvalidity"] != self._validity:
            raise Skipped(GONE)
        return int(entry.value["uid"])

    def _require_gone(self, session: Session, uid: int) -> None:
        """Check that a message was deleted: a failing server leaves one out of its response in the same way."""
        session.noop()  # lets the server tell of deletions
        if uid in session.search(["UID", str(uid)]):
            raise PollFailed(f"{self._account.host} did not give the message with UID {uid}.")

    def close(self) -> None:
        if self._session:
            self._session.close()


def _uids_after(session: Session, last: int, status: dict[bytes, Any]) -> list[int]:
    if status.get(b"UIDNEXT") == last + 1:
        return []
    found: set[int] = set()
    # From the top down, since a deletion meanwhile moves the messages above it to lower positions.
    for top in range(status[b"EXISTS"], 0, -_SEARCHED_AT_ONCE):
        positions = (
            [f"{max(1, top - _SEARCHED_AT_ONCE + 1)}:{top}"] if status[b"EXISTS"] > _SEARCHED_AT_ONCE else []
        )
        found.update(session.search([*positions, "UID", f"{last + 1}:*"]))
    return sorted(uid for uid in found if uid > last)  # n:* always includes the last message, even below n


def _body_in(response: dict[bytes, Any]) -> bytes | None:
    """Find the body in a response. Servers differ in how they repeat the name of what was asked for."""
    return next((value for name, value in response.items() if name.startswith(b"BODY[")), None)


class Imap(MailKind):
    name, label, Source = "imap", "Mail by IMAP", Mailbox
    description = "A new message in a folder of any mail server."
    credential_types = ("imap", "google", "microsoft")

    def watches(self, plan: Plan) -> str:
        account, folder = Account.of(plan.credential()), plan.settings.folder
        folder = "INBOX" if folder.upper() == "INBOX" else folder
        return f"{account.username.lower()} on {account.host.lower()}: {folder}"
