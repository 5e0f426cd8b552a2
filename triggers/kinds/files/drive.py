"""The kind `drive`: list the watched folders once, then follow the log of changes of each drive they are in.

The log covers a whole drive and gives only what each item is like now, so the tree of watched folders decides
what matters. It says nothing of what is inside a folder that moves: that folder is dropped and listed again.
A file's place is its parent's id and its own. The folders that the trigger names are *tops*.
"""

import re
from collections.abc import Callable
from typing import Annotated, Any

from msgspec.structs import replace
from pydantic import AfterValidator, Field

from fluxo.schema import specs
from triggers.kinds.files.base import FileKind, FileSource, Steps
from triggers.kinds.files.drive_api import MY_DRIVE, Change, DriveApi, Item, TokenRejected
from triggers.kinds.files.drive_tree import Folder, Listing, Tree
from triggers.kinds.files.file import File
from triggers.kinds.files.settings import MAX_FOLDERS, FileSettings
from triggers.oauth import account_of
from triggers.pipeline import Plan
from triggers.polling.source import Poll

_ID = r"([A-Za-z0-9_-]{1,200})"
_FOLDER_URL = rf"https://drive\.google\.com/(?:.*/folders/|.*[?&]id=){_ID}(?:[/?&#].*)?"


def _folder_id(value: str) -> str:
    if not (found := re.fullmatch(_ID, value.strip()) or re.fullmatch(_FOLDER_URL, value.strip()[:500])):
        raise ValueError("Open the folder in Google Drive and paste its URL, or write root for My Drive.")
    return found[1]


class DriveSettings(FileSettings):
    folders: Annotated[list[Annotated[str, AfterValidator(_folder_id)]], specs.OneOrMore] = Field(
        min_length=1,
        max_length=MAX_FOLDERS,
        description="Each folder's URL or id; root is My Drive. A shared drive's id names its top.",
    )


class DriveSource(FileSource):
    def __init__(self, poll: Poll) -> None:
        super().__init__(poll)
        self._api, self._tree = DriveApi(poll.credential()), Tree(poll.store)
        self._tops: dict[str, str] = self.state.setdefault("folders", {})  # as the trigger names it, to id
        self._tokens: dict[str, str] = self.state.setdefault("tokens", {})  # by drive
        self._missing: list[str] = self.state.setdefault("missing", [])  # tops that were there once

    def survey(self) -> Steps:
        yield from self._widen()
        yield from self._check_tops(list(self._missing))
        yield from self._list_folders()
        yield from self._narrow()  # only now is it known whether a folder that was taken out lies in a new one
        for drive in self._drives():
            yield from self._follow(drive)
        yield from self._list_folders()
        if any(file is None for _, file in self.snapshot.notes()):
            # The log can tell of the files of a lost folder before it tells of the folder.
            yield from self._check_tops([id for id in self._top_ids() if id not in self._missing])
            yield from self._list_folders()
        for top in self._tree.get_many(self._missing).values():
            self.folder_errors.append(
                f'The folder "{top.name}" was deleted, or is no longer shared with this account.'
            )

    def content(self, handle: str, item: dict[str, Any]) -> bytes:
        content, content_type = self._api.content(handle, item["mime_type"], self.largest_response())
        if content_type != item["mime_type"]:
            item["content_type"] = content_type
        return content

    def _top_ids(self) -> list[str]:
        return sorted(set(self._tops.values()))

    def _drives(self) -> list[str]:
        tops = self._tree.get_many(self._top_ids()).values()
        for drive in self._tokens.keys() - {top.drive for top in tops}:
            del self._tokens[drive]
        return sorted({top.drive for top in tops if top.id not in self._missing})

    # Edits of `folders` and `recursive`, which are no change to any file

    def _narrow(self) -> Steps:
        dropped = [name for name in self._tops if name not in self.settings.folders]
        if dropped or (self.state.get("recursive") and not self.settings.recursive):
            for name in dropped:
                del self._tops[name]
            self.state |= {
                "recursive": self.state["recursive"] and self.settings.recursive,
                "forgetting": True,
            }
        if not self.state.get("forgetting"):
            return
        for id in set(self._missing) - set(self._tops.values()):
            self._missing.remove(id)
            self._tree.remove(id)
        tops = self._tree.get_many(self._top_ids()).values()
        kept = {folder.id for top in tops for folder in self._branch(top)}
        for folder in self._tree.all():
            if folder.id not in kept:
                self._tree.remove(folder.id)
        yield from self.snapshot.keep_only(lambda place: place.partition("/")[0] in kept)
        for top in tops:
            yield from self._set_paths(top)
        del self.state["forgetting"]

    def _widen(self) -> Steps:
        if self.state.get("forgetting"):
            yield from self._narrow()  # a folder that is half forgotten and then put back must prime again
        if self.settings.recursive and not self.state.get("recursive"):
            for id in self._top_ids():
                primes_files = (self._tree.listing(id) or Listing()).primes_files
                self._tree.set_listing(id, Listing(primes_files, primes_folders=True))
        self.state["recursive"] = self.state.get("recursive") or self.settings.recursive
        primes = self.settings.start == "now" or any(name in self._tops for name in self.settings.folders)
        added = {name: self._api.item(name) for name in self.settings.folders if name not in self._tops}
        known = []
        for name, item in added.items():
            if not item or item.trashed or not item.is_folder:
                self.folder_errors.append(
                    f"Google Drive has no folder with the id {name} that this account can see."
                )
                continue
            if self._tree.get(item.id):
                known.append(item)
            else:
                self._tree.put(self._top(item))
                self._tree.set_listing(item.id, Listing(primes, primes))
            self._tops[name] = item.id
        for item in known:
            yield from self._update_top(item.id, item)

    # Tops

    def _check_tops(self, ids: list[str]) -> Steps:
        for id in ids:
            yield from self._update_top(id, self._api.item(id))

    def _update_top(self, id: str, item: Item | None) -> Steps:
        if not item or item.trashed:
            self._missing[:] = sorted({*self._missing, id})
            return
        before, top = self._tree.get(id), self._top(item)
        assert before
        if id in self._missing or top.drive != before.drive:
            yield from self._empty(before)
            self._tree.set_listing(id, replace(self._tree.listing(id) or Listing(), token=None))
            self._missing[:] = [other for other in self._missing if other != id]
        if top.path != before.path:
            yield from self._set_paths(top)
        if top != before:
            self._tree.put(top)

    def _top(self, item: Item) -> Folder:
        """Set up a watched folder. The log's token is taken before the first listing, so that no change is lost.

        A shared drive's log is for its members. Whoever was given only a folder hears of it in their own.
        """
        for drive in (item.drive_id, MY_DRIVE):
            if token := self._tokens.get(drive) or self._api.start_token(drive):
                self._tokens[drive] = token
                break
        return Folder(item.id, item.parent, item.name, drive, f"/{item.name}")

    def _set_paths(self, top: Folder) -> Steps:
        paths = {top.id: top.path}
        for folder in self._branch(top):
            path = paths[folder.id] = paths.get(folder.id) or f"{paths[folder.parent]}/{folder.name}"
            if folder.id == top.id or path != folder.path:
                yield from self.snapshot.relabel(f"{folder.id}/", _path_in(path))
            if folder.id != top.id and path != folder.path:
                self._tree.put(replace(folder, path=path))

    def _branch(self, top: Folder) -> list[Folder]:
        return self._tree.branch(top, without=self._tops.values()) if self.state["recursive"] else [top]

    def _empty(self, top: Folder) -> Steps:
        """Forget a folder's content from the bottom up, so that what a killed poll leaves is still found from above."""
        for folder in reversed(self._branch(top)):
            yield from self.lose(file.place for file in self.snapshot.under(f"{folder.id}/"))
            if folder.id != top.id:
                self._tree.remove(folder.id)

    # Listing

    def _list_folders(self) -> Steps:
        while ids := [id for id in self._tree.unlisted() if id not in self._missing]:
            for id in ids:
                yield from self._list(id)

    def _list(self, id: str) -> Steps:
        while (listing := self._tree.listing(id)) is not None and (folder := self._tree.get(id)):
            try:
                page = self._api.children(id, folder.drive, listing.token)
            except TokenRejected:  # they last some hours
                self._tree.set_listing(id, replace(listing, token=None))
                continue
            if page is None:
                yield from self._update_top(id, None) if id in self._tops.values() else self._drop(folder)
                yield
                return
            for item in page.files:
                if item.is_folder:
                    yield from self._place_folder(item.id, item, folder, primes=listing.primes_folders)
            files = [_file(item, folder) for item in page.files if not item.is_folder]
            self._place_files({file.id: file for file in files}, primes=listing.primes_files)
            token = page.next_page_token
            self._tree.set_listing(id, replace(listing, token=token) if token else None)
            yield

    def _place_folder(
        self, id: str, item: Item | None, parent: Folder | None, *, primes: bool = False
    ) -> Steps:
        if id in self._tops.values() or not self.settings.recursive:
            return
        now = item and parent and Folder(id, parent.id, item.name, parent.drive, f"{parent.path}/{item.name}")
        if (before := self._tree.get(id)) == now:
            return
        if before:
            yield from self._drop(before)
        if now and self._tree.get(now.parent):  # which may have been inside it, as far as the tree knew
            self._tree.put(now)
            primes = primes and not before
            self._tree.set_listing(id, Listing(primes, primes))

    def _drop(self, folder: Folder) -> Steps:
        yield from self._empty(folder)
        self._tree.remove(folder.id)

    def _place_files(self, files: dict[str, File | None], *, primes: bool = False) -> None:
        before = self.snapshot.places_of(files)
        self.snapshot.lose(
            [old.place for old in before if old.place != getattr(files[old.id], "place", None)]
        )
        known = {old.id for old in before}
        self.see(
            [file for file in files.values() if file], primes=lambda file: primes and file.id not in known
        )

    # The log

    def _follow(self, drive: str) -> Steps:
        while drive in self._tokens:
            try:
                page = self._api.changes(drive, self._tokens[drive])
            except TokenRejected:
                self.poll.note(
                    "Google Drive refused its own token, so the folders are listed and compared anew."
                )
                tops = [top.id for top in self._tree.get_many(self._top_ids()).values() if top.drive == drive]
                self._missing[:] = sorted({*self._missing, *tops})  # until each is found and queued again
                del self._tokens[drive]
                yield from self._check_tops(tops)
                return
            yield from self._apply(drive, page.changes)
            self._tokens[drive] = page.next_page_token or page.new_start_page_token or ""
            if page.changes:
                yield
            if not page.next_page_token:
                return

    def _apply(self, drive: str, changes: list[Change]) -> Steps:
        """Apply a page of changes. Doing it twice is harmless."""
        latest = {change.file_id: change.file for change in changes if change.file_id}
        items = {id: item if item and not item.trashed else None for id, item in latest.items()}
        folders = self._tree.get_many(items)
        for id, item in items.items():
            if id in self._tops.values():
                yield from self._check_tops([id])
            elif item and item.is_folder:
                yield from self._place_folder(id, item, self._tree.get(item.parent))
            elif id in folders and (folder := self._tree.get(id)) and folder.drive == drive:
                yield from self._drop(folder)
        parents = self._tree.get_many(item.parent for item in items.values() if item)
        files = {
            id: _file(item, parents[item.parent]) if item and item.parent in parents else None
            for id, item in items.items()
            if not (item and item.is_folder)
        }
        self._place_files({id: file for id, file in files.items() if latest[id]})
        self._lose_removed(drive, [id for id in files if not latest[id]])

    def _lose_removed(self, drive: str, ids: list[str]) -> None:
        """Mark removed files as gone, after all logs: a move to another drive is a removal in the first one's log."""
        places = {file.place: file.place.partition("/")[0] for file in self.snapshot.places_of(ids)}
        parents = self._tree.get_many(places.values())
        self.snapshot.lose(
            [place for place, id in places.items() if id in parents and parents[id].drive == drive]
        )


def _path_in(folder: str) -> Callable[[File], str]:
    return lambda file: f"{folder}/{file.name}"


def _file(item: Item, parent: Folder) -> File:
    return File(
        place=f"{parent.id}/{item.id}",
        mark=item.id,
        # Google's own documents have no checksum, and `version` rises for changes that nobody can see.
        version=item.md5_checksum or str(item.modified_time),
        id=item.id,
        name=item.name,
        path=f"{parent.path}/{item.name}",
        mime_type=item.mime_type,
        size=item.size,
        modified=item.modified_time,
        handle=item.id if item.has_content else None,
    )


class DriveKind(FileKind):
    name, label = "drive", "Google Drive"
    description = "Fires when a file is created, modified, deleted or moved in a Google Drive folder."
    Settings, Source = DriveSettings, DriveSource
    credential_types = ("google",)

    def watches(self, plan: Plan) -> str:
        return account_of(plan.credential())
