"""The Drive folders that a trigger watches. Drive has no paths: a file only names its parent."""

from collections.abc import Container, Iterable, Iterator

import msgspec

from triggers.polling.store import Entry, Store

_FOLDER, _TO_LIST, _INSIDE = "d", "q", "in "


class Folder(msgspec.Struct, frozen=True):
    id: str
    parent: str
    name: str
    drive: str
    path: str  # from the nearest folder that the trigger names


class Listing(msgspec.Struct, frozen=True, omit_defaults=True):
    """A folder that has yet to be listed. It is stored, so a large tree may take several polls."""

    primes_files: bool = False
    primes_folders: bool = False
    token: str | None = None


class Tree:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, id: str) -> Folder | None:
        return self.get_many([id]).get(id)

    def get_many(self, ids: Iterable[str]) -> dict[str, Folder]:
        entries = self._store.get_many(_FOLDER + id for id in ids).values()
        return {folder.id: folder for folder in map(_folder, entries)}

    def all(self) -> Iterator[Folder]:
        return map(_folder, self._store.scan(_FOLDER))

    def branch(self, top: Folder, *, without: Container[str]) -> list[Folder]:
        """Return the folder and those below it, each after its parent."""
        branch, level = {top.id: top}, [top]
        while level:
            inside = map(_folder, self._store.with_alt(*(_INSIDE + folder.id for folder in level)))
            level = [folder for folder in inside if folder.id not in without and folder.id not in branch]
            branch |= {folder.id: folder for folder in level}
        return list(branch.values())

    def put(self, folder: Folder) -> None:
        self._store.put(
            _FOLDER + folder.id, msgspec.to_builtins(folder), alt=_INSIDE + folder.parent, primed=False
        )

    def remove(self, id: str) -> None:
        self._store.delete(_FOLDER + id)
        self.set_listing(id, None)

    def unlisted(self) -> Iterator[str]:
        return (entry.key.removeprefix(_TO_LIST) for entry in self._store.scan(_TO_LIST))

    def listing(self, id: str) -> Listing | None:
        entry = self._store.get(_TO_LIST + id)
        return msgspec.convert(entry.value, Listing) if entry else None

    def set_listing(self, id: str, listing: Listing | None) -> None:
        if listing is None:
            self._store.delete(_TO_LIST + id)
        else:
            self._store.put(_TO_LIST + id, msgspec.to_builtins(listing), primed=False)


def _folder(entry: Entry) -> Folder:
    return msgspec.convert(entry.value, Folder)
