"""Which paths a trigger watches, for the kinds whose places are paths."""

from collections.abc import Iterable
from typing import NamedTuple


class Area(NamedTuple):
    folder: str  # without a final slash, so the top of all is empty
    recursive: bool

    def holds(self, place: str) -> bool:
        start = len(self.folder) + 1
        return place.startswith(f"{self.folder}/") and (self.recursive or "/" not in place[start:])

    def includes(self, other: "Area") -> bool:
        if self.folder == other.folder:
            return self.recursive or not other.recursive
        return self.recursive and self.holds(other.folder)


def outermost(areas: Iterable[Area]) -> list[Area]:
    """Return the folders without those that are named twice or lie inside another."""
    distinct = sorted(set(areas))
    return [one for one in distinct if not any(other != one and other.includes(one) for other in distinct)]


def overlap(these: list[Area], those: list[Area]) -> list[Area]:
    return outermost(
        [one for one in these if any(other.includes(one) for other in those)]
        + [one for one in those if any(other.includes(one) for other in these)]
    )


def covers(areas: Iterable[Area], place: str) -> bool:
    return any(area.holds(place) for area in areas)
