"""The kind `folder`: a disk keeps no log of changes, so every poll walks it and compares."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, unquote_to_bytes

from pydantic import AfterValidator, Field

from fluxo.schema import specs
from fluxo.schema.problems import Problem
from triggers.kinds.files import disk, scope
from triggers.kinds.files.base import GONE, FileKind, NoContent, PathSource, Steps
from triggers.kinds.files.file import File, mime_type_of
from triggers.kinds.files.scope import Area
from triggers.kinds.files.settings import MAX_FOLDERS, FileSettings
from triggers.kinds.files.snapshot import batches
from triggers.pipeline import Plan
from triggers.polling.source import PollFailed

_LONGEST_WAIT = (
    5  # seconds that a poll stays for fresh files, so that Start now finds what was just put there
)
_MAX_NOTES = 10


def _absolute(value: str) -> str:
    if not value.startswith("/") or "\0" in value:
        raise ValueError("Write the folder's full path, such as /srv/inbox.")
    return value


class FolderSettings(FileSettings):
    folders: Annotated[list[Annotated[str, AfterValidator(_absolute)]], specs.OneOrMore] = Field(
        min_length=1, max_length=MAX_FOLDERS, description="Full paths, each within FLUXO_FOLDER_ROOTS."
    )
    quiet_for: specs.Duration = Field(
        timedelta(seconds=3), description="A file counts as complete once it has not changed for this long."
    )


class FolderSource(PathSource):
    doubts_deletions = False
    settings: FolderSettings

    def survey(self) -> Steps:
        areas = scope.outermost(Area(folder, self.settings.recursive) for folder in self._real_folders())
        yield from self.watch(areas)
        devices = self.state.get("devices", {})
        self.state["devices"] = {
            area.folder: devices[area.folder] for area in areas if area.folder in devices
        }
        walk, fresh, gone = disk.Walk(areas), list[disk.Seen](), dict[str, str]()
        for area in areas:
            try:
                yield from self._compare(area, walk, fresh, gone)
            except OSError as error:
                folder = disk.readable(area.folder)
                self.folder_errors.append(f"The folder {folder} cannot be read: {error.strerror}.")
        waiting = set[str]()
        for batch in batches(self._once_quiet(fresh, waiting)):
            self.see(batch, primes=self.is_unprimed)
            yield
        # A file that was moved and still waits has not been deleted.
        yield from self.lose(place for place, mark in gone.items() if mark not in waiting)
        for path, why in sorted(walk.skipped.items())[:_MAX_NOTES]:
            self.poll.note(f"Skipped {disk.readable(path)}. {why}.")

    def _real_folders(self) -> list[str]:
        last, real = self.state.get("folders", {}), {}
        for name in self.settings.folders:
            real[name] = os.path.realpath(name).rstrip("/")
            if last.get(name, real[name]) != real[name] and not Path(name).exists():
                real[name] = last[name]  # what it led to must not be forgotten meanwhile
                self.folder_errors.append(f"The folder {name} cannot be read: a link to it is missing.")
        self.state["folders"] = real
        return list(real.values())

    def _compare(self, area: Area, walk: disk.Walk, fresh: list[disk.Seen], gone: dict[str, str]) -> Steps:
        if not disk.root_of(f"{area.folder}/"):
            raise PermissionError(0, "It is outside this worker's FLUXO_FOLDER_ROOTS")
        if disk.readable(area.folder) != area.folder:
            raise OSError(0, "Its own path is not UTF-8")
        folder = Path(f"{area.folder}/")
        device = folder.stat().st_dev
        known = self.snapshot.under(f"{area.folder}/")
        unseen = {file.place: file.mark for file in known if area.holds(file.place)}
        devices = self.state["devices"]
        if unseen and devices.get(area.folder, device) != device and not any(folder.iterdir()):
            raise OSError(0, "It is empty and on another disk than before, so its own is not mounted")
        for batch in batches(self._changed(walk.files(area), unseen, fresh)):
            self.see(batch, primes=self.is_unprimed)
            yield
        if folder.stat().st_dev != device:  # which also raises if the folder went during the walk
            raise OSError(0, "Its disk was changed during the poll")
        devices[area.folder] = device
        gone |= {place: mark for place, mark in unseen.items() if walk.would_have_seen(place)}
        self.listed(area)

    def _changed(
        self, seen: Iterable[disk.Seen], unseen: dict[str, str], fresh: list[disk.Seen]
    ) -> Iterator[File]:
        for place, status in seen:
            if unseen.pop(place, None) == _mark(status):
                continue
            if self._time_to_quiet(status) > 0 and scope.covers(self.primed, place):
                fresh.append((place, status))
            else:
                yield _file(place, status)

    def _once_quiet(self, fresh: list[disk.Seen], waiting: set[str]) -> Iterator[File]:
        """Yield the files that have stopped changing. The marks of the others are put in `waiting`."""
        waits = (self._time_to_quiet(status) for _, status in fresh)
        time.sleep(max((wait for wait in waits if 0 < wait <= _LONGEST_WAIT), default=0))
        for place, before in fresh:
            with suppress(OSError):
                if self._time_to_quiet(status := Path(place).stat()) <= 0:
                    yield _file(place, status)
                    continue
            waiting.add(_mark(before))
        if waiting:
            self.poll.note(f"Still being written, and left for the next poll: {len(waiting):,}.")

    def _time_to_quiet(self, status: os.stat_result) -> float:
        # Not the modification time, which a program that copies a file sets as it likes.
        return status.st_ctime + self.settings.quiet_for.total_seconds() - time.time()

    def content(self, handle: str, item: dict[str, Any]) -> bytes:
        try:
            with disk.open_file(os.fsdecode(unquote_to_bytes(handle))) as file:
                content = file.read(self.settings.max_content_size + 1)
                status = os.fstat(file.fileno())
        except (FileNotFoundError, NotADirectoryError):
            if self._is_in_missing_folder(item["path"]):
                raise PollFailed(f"The folder of {item['path']} is missing.") from None
            raise NoContent(GONE) from None
        except OSError as error:
            raise NoContent(f"The file cannot be read. {error.strerror}.") from None
        is_as_found = (status.st_size, _modified(status)) == (item["size"], _parsed(item["modified"]))
        if not is_as_found and self._time_to_quiet(status) > 0:
            raise NoContent("The file was being written again when its content was to be read.")
        item["modified"] = _modified(status)
        return content

    def _is_in_missing_folder(self, path: str) -> bool:
        return any(area.holds(path) and not Path(area.folder).is_dir() for area in self.primed)


def _mark(status: os.stat_result) -> str:
    """Identify a file by more than its inode, which a disk hands to the next new file as soon as it is free."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _modified(status: os.stat_result) -> datetime | None:
    try:
        return datetime.fromtimestamp(status.st_mtime, UTC)
    except (OverflowError, ValueError, OSError):
        return None


def _parsed(moment: str | None) -> datetime | None:
    return datetime.fromisoformat(moment) if moment else None


def _file(place: str, status: os.stat_result) -> File:
    path = disk.readable(place)
    name = path.rpartition("/")[2]
    return File(
        place=place,
        mark=_mark(status),
        # Without the inode, since some network disks number their files anew at every mount.
        version=f"{status.st_size} {status.st_mtime_ns}",
        id=path,
        name=name,
        path=path,
        mime_type=mime_type_of(name),
        size=status.st_size,
        modified=_modified(status),
        handle=quote(os.fsencode(place)),
    )


class FolderKind(FileKind):
    name, label = "folder", "Folder on disk"
    description = (
        "Fires when a file is created, modified, deleted or moved in a folder on the server or an agent."
    )
    Settings, Source = FolderSettings, FolderSource

    def watches(self, plan: Plan) -> str:
        return "disk"  # not the folders: each is primed by itself

    def check(self, plan: Plan) -> Iterator[Problem]:
        yield from super().check(plan)
        if plan.spec.demands:  # the agent has its own disk and its own roots
            return
        for index, folder in enumerate(plan.settings.folders):
            if not disk.root_of(os.path.realpath(folder)):
                message = "This is, or leads, outside the folders that the setting FLUXO_FOLDER_ROOTS allows."
                yield Problem(("with", "folders", index), message)
