from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

from fluxo.schema.problems import unknown


class Named(Protocol):
    @property
    def name(self) -> str: ...


T = TypeVar("T", bound=Named)
C = TypeVar("C", bound=type)


class Registry(Generic[T]):
    """Kinds, actions and the like, by name. Fluxo's own and those of other packages enter the same way."""

    def __init__(self, what: str) -> None:
        self.what = what
        self._entries: dict[str, T] = {}

    def add(self, entry: T) -> None:
        if entry.name in self._entries:
            raise ValueError(f'The {self.what} "{entry.name}" is registered twice.')
        self._entries[entry.name] = entry

    def register(self, cls: C) -> C:
        """A class decorator."""
        self.add(cls())
        return cls

    def check(self, name: str) -> str:
        if name not in self._entries:
            raise ValueError(unknown(self.what, name, self._entries))
        return name

    def get(self, name: str) -> T | None:
        return self._entries.get(name)

    def __getitem__(self, name: str) -> T:
        return self._entries[self.check(name)]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[T]:
        return iter(self._entries.values())
