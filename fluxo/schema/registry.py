import logging
from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

from fluxo.schema.problems import unknown

logger = logging.getLogger(__name__)
OWN_PREFIX = "fluxo."


class Named(Protocol):
    name: str


T = TypeVar("T", bound=Named)
C = TypeVar("C", bound=type)


def warn_of_taken_name(what: str, name: str) -> None:
    logger.warning(
        "A package has the %s %r, and keeps that name. Fluxo's own is %r.", what, name, OWN_PREFIX + name
    )


class Registry(Generic[T]):
    """Kinds, actions and the like, by name.

    Each of Fluxo's own entries is also `fluxo.<name>`. When a package has taken the short name, that is its only
    name, so that an upgrade which brings a new built-in changes nothing for the package's users.
    """

    def __init__(self, what: str) -> None:
        self.what = what
        self._entries: dict[str, T] = {}
        self._own: dict[str, T] = {}  # by long name

    def add(self, entry: T) -> None:
        """Add one of Fluxo's own entries."""
        if (long_name := OWN_PREFIX + entry.name) in self._own:
            raise self._twice(entry)
        self._own[long_name] = entry
        if entry.name in self._entries:
            self._give_way(entry)
        self._entries[entry.name] = entry

    def add_from_package(self, entry: T) -> None:
        if (holder := self._entries.get(entry.name)) is not None:
            if holder is not self._own.get(OWN_PREFIX + entry.name):
                raise self._twice(entry)
            self._give_way(holder)
            self._entries[holder.name] = holder
        self._entries[entry.name] = entry

    def _twice(self, entry: T) -> ValueError:
        return ValueError(f'The {self.what} "{entry.name}" is registered twice.')

    def _give_way(self, own: T) -> None:
        warn_of_taken_name(self.what, own.name)
        own.name = OWN_PREFIX + own.name

    def own_name(self, name: str) -> str:
        """Return the name under which definitions are stored that use Fluxo's own entry `name`."""
        return own.name if (own := self._own.get(OWN_PREFIX + name)) else name

    def register(self, cls: C) -> C:
        """Add an instance of the class. This can be used as a decorator."""
        self.add(cls())
        return cls

    def check(self, name: str) -> str:
        """Return the entry's name as it is stored."""
        return self[name].name

    def get(self, name: str) -> T | None:
        return self._entries.get(name) or self._own.get(name)

    def __getitem__(self, name: str) -> T:
        if (entry := self.get(name)) is None:
            raise ValueError(unknown(self.what, name, self._entries))
        return entry

    def __contains__(self, name: object) -> bool:
        return name in self._entries or name in self._own

    def __iter__(self) -> Iterator[T]:
        return iter(self._entries.values())
