"""What is known of the watched files, a row each, and never filtered.

A *known* file is as it was last reported. A kind never changes one: with `see` and `lose` it leaves *notes*
where things differ, which are stored with its cursor. Only when a listing is complete does `diff` turn the
notes into changes. So a listing can stop anywhere and go on in a later poll, the two halves of a move may
come pages apart, and to list afresh is simply to lose everything and see it again.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import msgspec

from triggers.kinds.files.file import File
from triggers.polling.store import Entry, Store

T = TypeVar("T")
Note = tuple[str, File | None]  # a place, and what is there now
KNOWN, _NOTED = "f", "n"
_AT_ONCE = 500


def batches(things: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(things)
    while batch := list(islice(rest, _AT_ONCE)):
        yield batch


class Snapshot:
    def __init__(self, store: Store) -> None:
        self._store = store

    # For the kinds

    def see(self, files: list[File], *, primes: Callable[[File], bool]) -> list[File]:
        """Note that these files exist. Returns the new ones that `primes` picked, which are not reported as changes."""
        places, primed = [file.place for file in files], []
        known, noted = self.known(places), self.noted(places)
        for file in files:
            if file.place not in known and primes(file):
                self.accept(file, primed=True, was_noted=file.place in noted)
                known[file.place] = file
                primed.append(file)
            elif known.get(file.place) != file:
                self._put(_NOTED, file)
                noted[file.place] = file
            elif file.place in noted:
                self._store.delete(_NOTED + file.place)
        return primed

    def lose(self, places: list[str]) -> None:
        """Note that the files at these places are gone."""
        known, noted = self.known(places), self.noted(places)
        for place in places:
            if place in known:
                self._store.put(_NOTED + place)
            elif place in noted:
                self._store.delete(_NOTED + place)

    def under(self, prefix: str) -> Iterator[File]:
        """Return the files last seen at places that start with this."""
        noted = set()
        for place, file in self.notes(prefix):
            noted.add(place)
            if file:
                yield file
        yield from (_file(entry) for entry in self._store.scan(KNOWN + prefix) if entry.key[1:] not in noted)

    def places_of(self, marks: Iterable[str]) -> list[File]:
        """Return every file with one of these marks, known or noted."""
        return [_file(entry) for entry in self._store.with_alt(*marks)]

    def relabel(self, prefix: str, path_of: Callable[[File], str]) -> Iterator[None]:
        """Give files other paths without that being a move. Pauses where a page should be committed."""
        for batch in batches(self._entries(prefix)):
            for entry in batch:
                if entry.value:
                    file = _file(entry)
                    self._put(entry.key[0], msgspec.structs.replace(file, path=path_of(file)), entry.primed)
            yield

    def keep_only(self, is_watched: Callable[[str], bool]) -> Iterator[None]:
        """Forget the other places without that being a deletion. Pauses where a page should be committed."""
        for batch in batches(entry for entry in self._entries("") if not is_watched(entry.key[1:])):
            for entry in batch:
                self._store.delete(entry.key)
            yield

    # For the diff

    def notes(self, prefix: str = "") -> Iterator[Note]:
        return map(_note, self._store.scan(_NOTED + prefix))

    def noted(self, places: Iterable[str]) -> dict[str, File | None]:
        return dict(map(_note, self._store.get_many(_NOTED + place for place in places).values()))

    def known(self, places: Iterable[str]) -> dict[str, File]:
        entries = self._store.get_many(KNOWN + place for place in places)
        return {key[1:]: _file(entry) for key, entry in entries.items()}

    def departed(self, marks: Iterable[str]) -> list[File]:
        """Return the known files with these marks that are no longer where they were."""
        known = [_file(entry) for entry in self._store.with_alt(*marks) if entry.key[0] == KNOWN]
        noted = self.noted(file.place for file in known)
        return [
            file
            for file in known
            if file.place in noted and getattr(noted[file.place], "mark", None) != file.mark
        ]

    def accept(self, file: File, *, primed: bool = False, was_noted: bool = True) -> None:
        self._put(KNOWN, file, primed)
        if was_noted:
            self._store.delete(_NOTED + file.place)

    def vacate(self, place: str) -> None:
        """Forget the known file at a place. The note stays, since another file may have come there."""
        self._store.delete(KNOWN + place)

    def clear(self, place: str) -> None:
        self._store.delete(KNOWN + place)
        self._store.delete(_NOTED + place)

    def _entries(self, prefix: str) -> Iterator[Entry]:
        yield from self._store.scan(KNOWN + prefix)
        yield from self._store.scan(_NOTED + prefix)

    def _put(self, shelf: str, file: File, primed: bool = False) -> None:
        # The place is left to the key, which unlike JSON keeps a name that is not UTF-8.
        self._store.put(shelf + file.place, msgspec.to_builtins(file)[1:], alt=file.mark, primed=primed)


def _file(entry: Entry) -> File:
    return msgspec.convert([entry.key[1:], *entry.value], File)


def _note(entry: Entry) -> Note:
    return entry.key[1:], _file(entry) if entry.value else None
