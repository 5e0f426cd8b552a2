"""Mail by Microsoft Graph. A delta repeats messages and reports every change, so the store says which are new."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote

from django.utils import timezone

from fluxo.outbound import OutboundError, Response
from fluxo.schema.problems import unknown
from triggers.kinds.mail import message
from triggers.kinds.mail.kind import GONE, MailKind
from triggers.oauth import Client, account_of, error_in
from triggers.oauth.microsoft import mailbox_url
from triggers.pipeline import Plan
from triggers.polling.source import Found, Page, PollFailed, Skipped, Source

# Without immutable ids, a message that is moved while it waits could no longer be fetched.
_PREFER = {"Prefer": 'IdType="ImmutableId", odata.maxpagesize=500'}
# No $filter on the date: it would cap the delta at 5,000 messages.
_SELECT = "$select=receivedDateTime,isRead,internetMessageId,subject"
_IN_ANY_LANGUAGE = {"inbox", "archive", "deleteditems", "drafts", "junkemail", "sentitems"}
_EXPIRED = {"syncstatenotfound", "syncstateinvalid", "resyncrequired"}


class Folder(Source):
    def pages(self) -> Iterator[Page]:
        self._client = Client(self.poll.credential(), "graph_mail", headers=_PREFER)
        self._mailbox = mailbox_url(self.poll.credential())
        cursor = self.poll.cursor
        # Priming a large folder can take several polls, and mail that comes meanwhile is new.
        self._primed_until = datetime.fromisoformat(cursor["began"]) if cursor else None
        began = cursor.get("began") or timezone.now().isoformat()
        link, may_restart = cursor.get("link") or self._first_link(), True
        while True:
            response = self._client.request("GET", link, expect=range(400, 500))
            if may_restart and _has_expired(response):
                self.poll.note(
                    "The delta has expired, so the folder is listed and compared with what was seen."
                )
                link, may_restart = self._first_link(), False
                continue
            if not response.ok:
                raise self._client.failure(response)
            data = self._client.data_in(response)
            link = data.get("@odata.nextLink") or data["@odata.deltaLink"]
            yield Page(self._unseen(data.get("value", [])), {"link": link, "began": began})
            if "@odata.nextLink" not in data:
                return

    def _first_link(self) -> str:
        first, *below = self.poll.settings.folder.strip("/").split("/")
        folders = f"{self._mailbox}/mailFolders"
        folder = first.lower() if first.lower() in _IN_ANY_LANGUAGE else self._folder_named(first, folders)
        for name in below:
            folder = self._folder_named(name, f"{folders}/{folder}/childFolders")
        return f"{folders}/{folder}/messages/delta?{_SELECT}"

    def _folder_named(self, name: str, among: str) -> str:
        link, names = f"{among}?$select=displayName&$top=250", []
        while link:
            data = self._client.json("GET", link)
            for folder in data["value"]:
                if folder["displayName"].casefold() == name.casefold():
                    return quote(folder["id"], safe="")
                names.append(folder["displayName"])
            link = data.get("@odata.nextLink", "")
        raise PollFailed(unknown("folder", name, names), transient=False)

    def _unseen(self, entries: list[dict[str, Any]]) -> list[Found]:
        present: dict[str, dict[str, Any]] = {}
        for entry in entries:
            if "@removed" not in entry:
                present.setdefault(entry["id"], {}).update(entry)
        seen = self.poll.store.get_many(present)
        return [self._found(entry) for id, entry in present.items() if id not in seen]

    def _found(self, entry: dict[str, Any]) -> Found:
        received = (
            datetime.fromisoformat(entry["receivedDateTime"]) if entry.get("receivedDateTime") else None
        )
        primed = self.poll.priming and not (received and self._primed_until and received > self._primed_until)
        message_id = message.bare_id(entry.get("internetMessageId") or "") or None
        self.poll.store.put(entry["id"], alt=message_id, primed=primed)
        known = {
            "message_id": message_id,
            "subject": entry.get("subject"),
            "content_omitted": message.NOT_FETCHED,
        }
        ref, meta = {"unread": not entry.get("isRead")}, {"folder": self.poll.settings.folder}
        return Found(entry["id"], known if primed else None, ref, received, primed, meta=meta)

    def load(self, found: Found) -> Any:
        url, unread = f"{self._mailbox}/messages/{quote(found.id, safe='')}", found.ref["unread"]
        try:
            raw = self._fetch(f"{url}/$value").body
        except OutboundError as error:
            if error.transient:
                raise
            # It is too large, or else this fails likewise.
            data = self._client.data_in(self._fetch(f"{url}?$select=internetMessageHeaders"))
            headers = message.header_block(data.get("internetMessageHeaders") or [])
            return message.headers_item(headers, message.TOO_LARGE, unread=unread)
        return message.whole_item(raw, self.poll.settings, unread=unread)

    def _fetch(self, url: str) -> Response:
        response = self._client.request("GET", url, expect=(404,), max_size=message.MAX_SIZE)
        if response.ok:
            return response
        # A mailbox that is being moved answers 404 too, with another code.
        raise (
            Skipped(GONE) if error_in(response)[0] == "ErrorItemNotFound" else self._client.failure(response)
        )


def _has_expired(response: Response) -> bool:
    return response.status == 410 or (not response.ok and error_in(response)[0].lower() in _EXPIRED)


class GraphMail(MailKind):
    name, label, Source = "graph_mail", "Microsoft 365 mail", Folder
    description = "A new message in a folder of a Microsoft 365 or Outlook.com mailbox."
    credential_types = ("microsoft",)

    def watches(self, plan: Plan) -> str:
        return f"{account_of(plan.credential())}: {plan.settings.folder.strip('/').casefold()}"
