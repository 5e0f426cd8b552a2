"""Keeps one wrong entry from being reported again by everything that names it."""

from collections.abc import Iterable, Iterator
from typing import Any

from fluxo.core.definitions.sections import Section
from fluxo.core.models import Definition
from fluxo.schema.problems import Problem, unknown
from fluxo.schema.salvage import Salvage, name_missed_by, words_in


class Broken:
    """The entries that could not be saved as they are, and those that rest on them."""

    def __init__(self) -> None:
        self.slugs: set[str] = set()
        self._unsaved: set[tuple[str, str]] = set()
        self._said_to_be_missing: tuple[str, ...] = ()
        self._lost_words: set[str] = set()  # names that may be missing only because of a wrong entry

    def note(self, section: Section[Any], slug: str, data: Any, salvage: Salvage) -> list[Problem]:
        """Return a wrong entry's problems, without those that only miss an earlier wrong entry."""
        real = [each for each in salvage.problems if not each.message.startswith(self._said_to_be_missing)]
        self.slugs.add(slug)
        self._lost_words |= salvage.lost_words
        if not salvage.is_read:
            self._unsaved.add((section.name, slug))
            self._said_to_be_missing += (unknown(section.singular, slug, ()),)
            self._lost_words.update(words_in({slug: data}))
        return [each.under(section.name, slug) for each in real]

    def is_saved(self, section: Section[Any], row: Definition) -> bool:
        return (section.name, row.slug) not in self._unsaved

    def real_problems(
        self, section: Section[Any], row: Definition, found: Iterable[Problem]
    ) -> list[Problem]:
        """Of an entry that is wrong or may name one that is, only the names that exist nowhere are sure to be real."""
        if self.slugs and (row.slug in self.slugs or not self.slugs.isdisjoint(_texts(row.definition))):
            self.slugs.add(row.slug)
            found = (
                each for each in found if (name := name_missed_by(each)) and name not in self._lost_words
            )
        return [each.under(section.name, row.slug) for each in found]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value.removesuffix("[]")
    elif isinstance(value, dict | list):
        if isinstance(value, dict) and isinstance(value.get("environments"), dict):
            yield from value["environments"]
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
