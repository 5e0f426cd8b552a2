"""Turns the snapshot's notes into changes. The snapshot is updated as each batch is yielded."""

from collections.abc import Iterator
from typing import NamedTuple

from triggers.kinds.files.file import File
from triggers.kinds.files.settings import Change
from triggers.kinds.files.snapshot import Snapshot, batches


class Difference(NamedTuple):
    change: Change
    file: File
    before: File | None = None  # of a move


def differences(snapshot: Snapshot, *, with_deletions: bool) -> Iterator[list[Difference]]:
    """Yield the changes in batches. Moves come first, since each explains an arrival and a departure."""
    if next(snapshot.notes(), None):
        yield from _moves(snapshot)
        if with_deletions:
            yield from _deletions(snapshot)
        yield from _arrivals(snapshot)


def _moves(snapshot: Snapshot) -> Iterator[list[Difference]]:
    overwritten: dict[str, File] = {}  # by mark: it may yet turn out to have moved on, as rotated logs do
    for batch in batches(file for _, file in snapshot.notes() if file):
        known = snapshot.known(file.place for file in batch)
        newcomers = [file for file in batch if getattr(known.get(file.place), "mark", None) != file.mark]
        departed = {file.mark: file for file in snapshot.departed(file.mark for file in newcomers)}
        moves = []
        for file in newcomers:
            if before := departed.pop(file.mark, None):
                snapshot.vacate(before.place)
                known.pop(before.place, None)
            if before := before or overwritten.pop(file.mark, None):
                moves.append((before, file))
        for _, file in moves:
            if replaced := known.pop(file.place, None):
                overwritten[replaced.mark] = replaced
        moves += [(old, file) for file in batch if (old := known.get(file.place)) and _is_renamed(old, file)]
        found = []
        for before, file in moves:
            snapshot.accept(file)
            found.append(Difference("moved", file, before))
            if file.version != before.version:
                found.append(Difference("modified", file))
        if found:
            yield found


def _is_renamed(old: File, new: File) -> bool:
    # Dropbox does not keep to one case for the folders in a path.
    return old.mark == new.mark and (old.name, old.path.lower()) != (new.name, new.path.lower())


def _deletions(snapshot: Snapshot) -> Iterator[list[Difference]]:
    for places in batches(place for place, file in snapshot.notes() if not file):
        known = snapshot.known(places)
        for place in places:
            snapshot.clear(place)
        yield [Difference("deleted", known[place]) for place in places if place in known]


def _arrivals(snapshot: Snapshot) -> Iterator[list[Difference]]:
    for batch in batches(file for _, file in snapshot.notes() if file):
        known, found = snapshot.known(file.place for file in batch), []
        for file in batch:
            snapshot.accept(file)
            if file.place not in known:
                found.append(Difference("created", file))
            elif known[file.place].version != file.version:
                found.append(Difference("modified", file))
        yield found
