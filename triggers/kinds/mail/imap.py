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
from triggers.kinds.mail.imap_session import Account, Session, is_busy, said, sign_in, worded
from triggers.kinds.mail.kind import GONE, MailKind
from triggers.pipeline import Plan
from triggers.polling.source import Found, Page, PollFailed, Skipped, Source

_PAGE = 250
_PROBED = 5
_SEARCHED_AT_ONCE = 50_000  # the response is one line, and imaplib takes a million bytes
_LISTED = ["FLAGS", "RFC822.SIZE", "BODY.PEEK[HEADER.FIELDS (MESSAGE-ID DATE FROM TO CC SUBJECT RECEIVED)]"]


class Mailbox(Source):
    _session: Session | None = None

    def pages(self) -> Iterator[Page]:
        self._account = Account.of(self.poll.credential())
        with worded(self._account):
            self._session = session = sign_in(self.poll.credential())
            self._status = status = self._examine(session)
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
        responses = _headers_of(session, uids)
        listed = {
            uid: self._found(uid, headers, responses[uid], primed=uid <= primed_up_to)
            for uid in uids
            if (headers := _body_in(responses.get(uid, {}))) is not None
        }
        stored = self.poll.store.get_many(found.ref["fingerprint"] for found in listed.values())
        counts = {key: entry.value for key, entry in stored.items()}
        new = {uid: found for uid, found in listed.items() if self._count(found, counts)}
        withheld = _still_there(session, [uid for uid in uids if uid not in listed])
        if withheld and not listed and not self._gives_other_messages(session, withheld):
            raise PollFailed(self._withheld(withheld[0]))
        new |= {uid: self._unreadable(uid, primed=uid <= primed_up_to) for uid in withheld}
        return [new[uid] for uid in sorted(new)]

    def _gives_other_messages(self, session: Session, withheld: list[int]) -> bool:
        """Tell damaged messages from a failing server, whose messages must not be used up."""
        others = sorted({*_uids_after(session, 0, self._status)} - {*withheld})
        return any(_body_in(each) is not None for each in _headers_of(session, others[-_PROBED:]).values())

    def _withheld(self, uid: int) -> str:
        return f"{self._account.host} did not give the message with UID {uid}."

    def _unreadable(self, uid: int, *, primed: bool) -> Found:
        meta = {"folder": self.poll.settings.folder, "uid": uid}
        return Found(f"{self._validity}:{uid}", primed=primed, unreadable=self._withheld(uid), meta=meta)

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
                if _still_there(self._session, [uid]):
                    raise PollFailed(self._withheld(uid))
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

    def close(self) -> None:
        if self._session:
            self._session.close()


def _headers_of(session: Session, uids: list[int]) -> dict[int, dict[bytes, Any]]:
    """One damaged message can spoil the response for all, so those that are missing are asked for one by one."""
    responses = _fetched(session, uids)
    for uid in uids:
        if _body_in(responses.get(uid, {})) is None:
            responses |= _fetched(session, [uid])
    return responses


def _fetched(session: Session, uids: list[int]) -> dict[int, dict[bytes, Any]]:
    try:
        return dict(session.fetch(uids, _LISTED))
    except imaplib.IMAP4.error as error:
        # Dovecot calls a damaged message a SERVERBUG.
        if isinstance(error, imaplib.IMAP4.abort) or (is_busy(error) and "[SERVERBUG]" not in said(error)):
            raise
        return {}


def _still_there(session: Session, uids: list[int]) -> list[int]:
    """A server leaves a damaged message out of its response just as it does a deleted one."""
    if not uids:
        return []
    session.noop()  # lets the server tell of deletions
    return sorted({*session.search(["UID", ",".join(map(str, uids))])} & {*uids})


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
