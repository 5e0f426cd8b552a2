"""Remembers work on large values that many events share, such as their parent."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")
_KEPT = 256


class Memo:
    """Knows a value by its identity, since comparing it would cost as much as the work. Values must not change."""

    def __init__(self) -> None:
        self._results: dict[tuple[Hashable, int], tuple[Any, Any]] = {}

    def once(self, purpose: Hashable, value: Any, work: Callable[[Any], T]) -> T:
        """Return `work(value)`, unless it was recently done for the same purpose."""
        key = (purpose, id(value))
        # The entry keeps the value alive, so no other can get its id. The least recently used one is first.
        self._results[key] = entry = self._results.pop(key, None) or (value, work(value))
        if len(self._results) > _KEPT:
            del self._results[next(iter(self._results))]
        result: T = entry[1]
        return result
