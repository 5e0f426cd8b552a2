"""The requests that the kind `drive` makes of Google Drive's API, version 3."""

from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from fluxo.core.credentials.types import Credential
from fluxo.outbound import Response
from triggers.kinds.files import responses
from triggers.kinds.files.base import GONE, NoContent
from triggers.oauth import Client, error_in
from triggers.polling.source import PollFailed

T = TypeVar("T")
MY_DRIVE = "user"  # in place of a shared drive's id: the account's own files, and what is shared with it
_API = "https://www.googleapis.com/drive/v3"
_FIELDS = "id,name,mimeType,parents,driveId,trashed,size,md5Checksum,modifiedTime"
_PAGE_SIZE = 1000
_NATIVE = "application/vnd.google-apps."
_EXPORTS = {
    f"{_NATIVE}document": "application/pdf",
    f"{_NATIVE}drawing": "application/pdf",
    f"{_NATIVE}presentation": "application/pdf",
    f"{_NATIVE}spreadsheet": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_LARGEST_EXPORT = 11 * 1024**2  # Google stops at 10 MB
_REFUSALS = {
    "cannotDownloadAbusiveFile": "Google Drive holds the file to be malware or spam.",
    "cannotDownloadFile": "The file's owner does not allow downloads.",
    "cannotExportFile": "The document's owner does not allow exports.",
    "exportSizeLimitExceeded": "Google Drive exports no document of more than 10 MB.",
    "fileNotDownloadable": "This kind of file has no content.",
    "insufficientFilePermissions": "The account may not download the file.",
}


class Item(msgspec.Struct, rename="camel"):
    id: str
    name: str
    mime_type: str
    parents: list[str] = []
    drive_id: str = MY_DRIVE
    trashed: bool = False
    size: int | None = None
    md5_checksum: str | None = None
    modified_time: datetime | None = None

    @property
    def parent(self) -> str:
        return self.parents[0] if self.parents else ""

    @property
    def is_folder(self) -> bool:
        return self.mime_type == f"{_NATIVE}folder"

    @property
    def has_content(self) -> bool:
        return self.mime_type in _EXPORTS or not self.mime_type.startswith(_NATIVE)


class Children(msgspec.Struct, rename="camel"):
    files: list[Item]
    next_page_token: str | None = None
    incomplete_search: bool = False


class Change(msgspec.Struct, rename="camel"):
    file_id: str | None = None  # None if it is about a shared drive itself
    file: Item | None = None  # None if it was deleted, or access to it was lost


class Changes(msgspec.Struct, rename="camel"):
    changes: list[Change]
    next_page_token: str | None = None
    new_start_page_token: str | None = None


class _Start(msgspec.Struct, rename="camel"):
    start_page_token: str


class TokenRejected(Exception):
    pass


class DriveApi:
    def __init__(self, credential: Credential) -> None:
        self._client = Client(credential, "drive")

    def item(self, id: str) -> Item | None:
        response = self._get(f"files/{quote(id, safe='')}", {"fields": _FIELDS}, expect=(404,))
        return _read(response, Item) if response.ok else None

    def children(self, folder: str, drive: str, token: str | None) -> Children | None:
        """List a folder, or return None if it is gone. Raises `TokenRejected`."""
        query = {
            "q": f"'{folder}' in parents and trashed=false",
            "fields": f"nextPageToken,incompleteSearch,files({_FIELDS})",
            **_paging(drive, token),
            "corpora": "user" if drive == MY_DRIVE else "drive",
        }
        response = self._get("files", query, expect=(400, 403, 404) if token else (403, 404))
        self._require_no_other_403(response)
        if response.status == 400:
            raise TokenRejected
        page = _read(response, Children) if response.ok else None
        if page and page.incomplete_search:
            raise PollFailed("Google Drive says that its listing of a folder is incomplete.")
        return page

    def start_token(self, drive: str) -> str | None:
        """Return the log's current token, or None for a shared drive of which the account is no member."""
        query, expect = ({}, ()) if drive == MY_DRIVE else ({"driveId": drive}, (403, 404))
        response = self._get("changes/startPageToken", query, expect=expect)
        self._require_no_other_403(response)
        return _read(response, _Start).start_page_token if response.ok else None

    def changes(self, drive: str, token: str) -> Changes:
        """Read the log of changes. Raises `TokenRejected`, also for a shared drive that the account has lost."""
        query = {"fields": f"nextPageToken,newStartPageToken,changes(fileId,file({_FIELDS}))"}
        response = self._get("changes", query | _paging(drive, token), expect=(400, 403, 404, 410))
        self._require_no_other_403(response)
        if not response.ok:
            raise TokenRejected
        page = _read(response, Changes)
        if not (page.next_page_token or page.new_start_page_token):
            raise PollFailed("Google Drive gave a page of changes without a token for the next.")
        return page

    def content(self, id: str, mime_type: str, most: int) -> tuple[bytes, str]:
        """Fetch a file's content and type. Of a file that has grown past `most` bytes, only the start is read."""
        path, expect = f"files/{quote(id, safe='')}", (403, 404, 416)
        if export := _EXPORTS.get(mime_type):
            response = self._client.request(
                "GET",
                f"{_API}/{path}/export",
                query={"mimeType": export},
                expect=expect,
                max_size=_LARGEST_EXPORT,
            )
        else:
            headers = {"Range": f"bytes=0-{most - 1}", "Accept-Encoding": "identity"}
            response = self._get(path, {"alt": "media"}, headers=headers, expect=expect, max_size=most)
        if response.ok or response.status == 416:  # an empty file has no first byte
            return response.body if response.ok else b"", export or mime_type
        if why := GONE if response.status == 404 else _REFUSALS.get(error_in(response)[0]):
            raise NoContent(why)
        raise self._client.failure(response)

    def _require_no_other_403(self, response: Response) -> None:
        """Raise for a refusal, unless it only says that a shared drive is closed to the account."""
        if response.status == 403 and error_in(response)[0] != "teamDriveMembershipRequired":
            raise self._client.failure(response)

    def _get(self, path: str, query: dict[str, Any], **options: Any) -> Response:
        return self._client.request(
            "GET", f"{_API}/{path}", query=query | {"supportsAllDrives": True}, **options
        )


def _paging(drive: str, token: str | None) -> dict[str, Any]:
    shared = {} if drive == MY_DRIVE else {"driveId": drive}
    return {"pageSize": _PAGE_SIZE, "pageToken": token, "includeItemsFromAllDrives": True, **shared}


def _read(response: Response, shape: type[T]) -> T:
    return responses.read(response, shape, "Google Drive")
