"""Keeps one wrong entry from being reported again by everything that names it."""

from collections.abc import Iterable, Iterator
from typing import Any

from fluxo.core.definitions.sections import Section
from fluxo.core.models import Definition
from fluxo.schema.problems import Problem, unknown


class Broken:
    """The entries that could not be saved, and those that rest on them."""

    def __init__(self) -> None:
        self.slugs: set[str] = set()
        self._entries: set[tuple[str, str]] = set()
        self._said_to_be_missing: tuple[str, ...] = ()

    def own_problems(self, section: Section[Any], problems: Iterable[Problem]) -> list[Problem]:
        """Note whose problems these are, and leave out those that only miss a broken entry of an earlier section."""
        found = list(problems)
        own = [problem for problem in found if not problem.message.startswith(self._said_to_be_missing)]
        slugs = {str(problem.path[1]) for problem in found}
        self.slugs |= slugs
        self._entries |= {(section.name, slug) for slug in slugs}
        self._said_to_be_missing += tuple(unknown(section.singular, slug, ()) for slug in slugs)
        return own

    def reaches(self, section: Section[Any], row: Definition) -> bool:
        """Tell whether the entry is broken or may name one that is, so that its check would mislead."""
        if not self.slugs:
            return False
        if (section.name, row.slug) in self._entries or not self.slugs.isdisjoint(_texts(row.definition)):
            self.slugs.add(row.slug)
            return True
        return False


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value.removesuffix("[]")
    elif isinstance(value, dict | list):
        if isinstance(value, dict) and isinstance(value.get("environments"), dict):
            yield from value["environments"]
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
