"""The kind `dropbox`: each watched folder has a cursor, which first lists it and then gives its changes."""

from datetime import datetime
from itertools import groupby
from typing import Annotated, Any, Literal

import msgspec
from pydantic import AfterValidator, Field

from fluxo import jsontext
from fluxo.outbound import Response
from fluxo.schema import specs
from triggers.kinds.files import responses, scope
from triggers.kinds.files.base import GONE, FileKind, NoContent, PathSource, Steps
from triggers.kinds.files.file import File, mime_type_of
from triggers.kinds.files.scope import Area
from triggers.kinds.files.settings import MAX_FOLDERS, FileSettings
from triggers.kinds.files.snapshot import batches
from triggers.oauth import Client, account_of, error_in
from triggers.pipeline import Plan
from triggers.polling.source import Poll

_API = "https://api.dropboxapi.com/2/files"
_DOWNLOAD = "https://content.dropboxapi.com/2/files/download"
_PAGE_SIZE = 1000
_FOLDER = "d"  # in the store: a folder that files were seen in, so that only those are searched on a deletion


class _Entry(msgspec.Struct):
    tag: Literal["file", "folder", "deleted"] = msgspec.field(name=".tag")
    name: str = ""
    path_lower: str | None = None
    path_display: str | None = None
    id: str = ""
    rev: str = ""
    size: int | None = None
    server_modified: datetime | None = None  # client_modified is whatever the uploader says
    content_hash: str | None = None
    is_downloadable: bool = True

    @property
    def place(self) -> str:
        return self.path_lower or ""

    def file(self) -> File:
        return File(
            place=self.place,
            mark=self.id,
            version=f"{self.id} {self.content_hash or self.rev}",
            id=self.id,
            name=self.name,
            path=self.path_display or self.place,
            mime_type=mime_type_of(self.name),
            size=self.size,
            modified=self.server_modified,
            handle=self.rev if self.is_downloadable else None,
        )


class _Listing(msgspec.Struct):
    entries: list[_Entry]
    cursor: str
    has_more: bool


def _path(value: str) -> str:
    if "://" in value or "\\" in value:
        raise ValueError("Write the folder's path in Dropbox, such as /Invoices/2027, or / for all of it.")
    return "/" + "/".join(filter(None, value.strip().split("/")))


class DropboxSettings(FileSettings):
    folders: Annotated[list[Annotated[str, AfterValidator(_path)]], specs.OneOrMore] = Field(
        min_length=1, max_length=MAX_FOLDERS, description="Paths such as /Invoices, or / for the top."
    )


class DropboxSource(PathSource):
    def __init__(self, poll: Poll) -> None:
        super().__init__(poll)
        self._client = Client(poll.credential(), "dropbox")

    def survey(self) -> Steps:
        areas = scope.outermost(Area(folder, self.settings.recursive) for folder in self._folders())
        current = {_cursor_name(area) for area in areas}
        cursors = self.state.get("cursors", {})
        self.state["cursors"] = {name: cursor for name, cursor in cursors.items() if name in current}
        yield from self.watch(areas)
        for area in areas:
            yield from self._follow(area)

    def _folders(self) -> list[str]:
        """Resolve the watched folders. Dropbox is asked for each lower-case path, since it has its own rules."""
        last, lowered = self.state.get("folders", {}) | {"/": ""}, {}
        for name in dict.fromkeys(self.settings.folders):
            if name in last:
                lowered[name] = last[name]
            elif not (response := self._post("get_metadata", path=name)).ok:
                self._cannot_list(name, response)
            elif (entry := responses.read(response, _Entry, "Dropbox")).tag == "folder":
                lowered[name] = entry.place
            else:
                self.folder_errors.append(f"{name} is a file, not a folder.")
        self.state["folders"] = lowered
        return list(lowered.values())

    def _follow(self, area: Area) -> Steps:
        cursors, name = self.state["cursors"], _cursor_name(area)
        while True:
            if is_afresh := name not in cursors:
                response = self._post(
                    "list_folder", path=area.folder, recursive=area.recursive, limit=_PAGE_SIZE
                )
            else:
                response = self._post("list_folder/continue", cursor=cursors[name])
            if not response.ok:
                cursors.pop(name, None)
                if is_afresh or error_in(response)[0] != "reset":
                    return self._cannot_list(area.folder or "/", response)
                self.poll.note(
                    f"Dropbox reset its cursor, so {area.folder or '/'} is listed and compared anew."
                )
                continue
            listing = responses.read(response, _Listing, "Dropbox")
            if is_afresh:
                files = self.snapshot.under(f"{area.folder}/")
                yield from self.lose(file.place for file in files if area.holds(file.place))
            elif any(entry.tag == "deleted" and entry.place == area.folder for entry in listing.entries):
                del cursors[name]  # a fresh listing tells whether the folder is back
                continue
            yield from self._apply(area, [entry for entry in listing.entries if area.holds(entry.place)])
            cursors[name] = listing.cursor
            if not listing.has_more:
                self.listed(area)
            if listing.entries:
                yield
            if not listing.has_more:
                return None

    def _apply(self, area: Area, entries: list[_Entry]) -> Steps:
        """Apply entries in order; doing it twice is harmless. Whatever comes to a path replaces what was there."""
        for are_files, run in groupby(entries, lambda entry: entry.tag == "file"):
            alike = list(run)
            emptied = [entry.place for entry in alike if entry.tag != "folder"]
            for key in self.poll.store.get_many(_FOLDER + place for place in emptied):
                yield from self._lose_folder(key.removeprefix(_FOLDER))
            if are_files:
                self.see([entry.file() for entry in alike], primes=self.is_unprimed)
                above = {_FOLDER + folder for entry in alike for folder in _folders_above(entry.place, area)}
                for key in above - self.poll.store.get_many(above).keys():
                    self.poll.store.put(key, primed=False)
            else:
                self.snapshot.lose([entry.place for entry in alike])

    def _lose_folder(self, folder: str) -> Steps:
        yield from self.lose(file.place for file in self.snapshot.under(f"{folder}/"))
        for entry in self.poll.store.scan(f"{_FOLDER}{folder}/"):
            self.poll.store.delete(entry.key)
        self.poll.store.delete(_FOLDER + folder)

    def forget_all_but(self, areas: list[Area]) -> Steps:
        yield from super().forget_all_but(areas)
        for batch in batches(self.poll.store.scan(_FOLDER)):
            for entry in batch:
                folder = entry.key.removeprefix(_FOLDER)
                if not any(
                    area.holds(f"{folder}/") or area.folder.startswith(f"{folder}/") for area in areas
                ):
                    self.poll.store.delete(entry.key)
            yield

    def _post(self, route: str, **arguments: Any) -> Response:
        return self._client.request("POST", f"{_API}/{route}", json=arguments, expect=(409,))

    def _cannot_list(self, folder: str, response: Response) -> None:
        code = error_in(response)[0]
        if not code.startswith("path/"):
            raise self._client.failure(response)
        what = "does not exist" if code == "path/not_found" else f"cannot be listed ({code})"
        self.folder_errors.append(f"The folder {folder} {what} in Dropbox.")

    def content(self, handle: str, item: dict[str, Any]) -> bytes:
        """Fetch the content by revision, so that it is that of this change, whatever came after."""
        argument = {"Dropbox-API-Arg": jsontext.dumps({"path": f"rev:{handle}"})}
        response = self._client.request(
            "POST", _DOWNLOAD, headers=argument, expect=(409,), max_size=self.largest_response()
        )
        if not response.ok:
            code = error_in(response)[0]
            raise NoContent(GONE if code == "path/not_found" else f"Dropbox does not give it out ({code}).")
        return response.body


def _cursor_name(area: Area) -> str:
    return f"{area.folder}/{'**' if area.recursive else '*'}"


def _folders_above(place: str, area: Area) -> list[str]:
    return [place[:end] for end in range(len(area.folder) + 1, len(place)) if place[end] == "/"]


class DropboxKind(FileKind):
    name, label = "dropbox", "Dropbox"
    description = "Fires when a file is created, modified, deleted or moved in a Dropbox folder."
    Settings, Source = DropboxSettings, DropboxSource
    credential_types = ("dropbox",)

    def watches(self, plan: Plan) -> str:
        return account_of(plan.credential())
