"""Walking and reading folders on disk, never outside FLUXO_FOLDER_ROOTS."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from django.conf import settings

from fluxo.outbound import Deadline
from triggers.kinds.files import scope
from triggers.kinds.files.scope import Area
from triggers.polling.failures import out_of_time

Seen = tuple[str, os.stat_result]


def root_of(real_path: str) -> Path | None:
    return next((root for root in settings.FLUXO_FOLDER_ROOTS if Path(real_path).is_relative_to(root)), None)


def readable(path: str) -> str:
    """Turn a name on disk into text. It is bytes, and need not be UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def open_file(path: str) -> BinaryIO:
    """Opens a step at a time, so that a link which is swapped in meanwhile cannot lead out of the roots."""
    real = os.path.realpath(path, strict=True)
    if not (root := root_of(real)):
        raise PermissionError(0, "It is a link that leads outside FLUXO_FOLDER_ROOTS")
    descriptor = os.open(root, os.O_RDONLY)
    try:
        for name in Path(real).relative_to(root).parts:
            # Without O_NONBLOCK, opening a pipe would wait for a writer.
            inner = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = inner
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(0, "It is no longer a regular file")
        return os.fdopen(os.dup(descriptor), "rb")
    finally:
        os.close(descriptor)


class Walk:
    """One pass over the watched folders. What links lead to is taken once, and only within the roots."""

    def __init__(self, areas: list[Area]) -> None:
        self._areas = areas
        self._tops = {area.folder for area in areas}
        self._entered: set[str] = set()  # real paths
        self._unsure: set[str] = set()
        self.skipped: dict[str, str] = {}  # path to why

    def files(self, area: Area) -> Iterator[Seen]:
        """Yield the files in a folder. Raises `OSError` if the folder itself cannot be listed."""
        folders = [(area.folder, area.folder)]
        while folders:
            folder, real = folders.pop()
            if real in self._entered:
                continue
            self._entered.add(real)
            inner = []
            try:
                for path, target, status in self._entries(folder, real):
                    if stat.S_ISREG(status.st_mode):
                        yield path, status
                    elif stat.S_ISDIR(status.st_mode) and area.recursive and target not in self._tops:
                        inner.append((path, target))
            except OSError as error:
                if folder == area.folder:
                    raise
                self._doubt(folder, error)
            folders += sorted(inner, reverse=True)  # so that of two links to one folder, the same one wins

    def would_have_seen(self, place: str) -> bool:
        """Say whether the walk covered this path. It did not if the path lies in a part that could not be read."""
        while self._unsure and place:
            if place in self._unsure:
                return False
            place = place.rpartition("/")[0]
        return True

    def _entries(self, folder: str, real: str) -> Iterator[tuple[str, str, os.stat_result]]:
        deadline = Deadline.current()
        with os.scandir(f"{real}/") as entries:
            for entry in entries:
                if deadline and deadline.passed:
                    raise out_of_time(deadline)
                path, target = f"{folder}/{entry.name}", entry.path
                try:
                    if entry.is_symlink():
                        target = os.path.realpath(target, strict=True)
                        if not self._follows(path, target):
                            continue
                    status = entry.stat()
                except OSError as error:
                    self._doubt(path, error)
                else:
                    yield path, target, status

    def _follows(self, link: str, target: str) -> bool:
        if not root_of(target):
            self.skipped[link] = "It is a link that leads outside FLUXO_FOLDER_ROOTS"
            self._unsure.add(link)
            return False
        return not scope.covers(self._areas, target)

    def _doubt(self, path: str, error: OSError) -> None:
        self._unsure.add(path)
        self.skipped[path] = error.strerror or "It cannot be read"
