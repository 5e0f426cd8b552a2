"""Finds the problems that other problems hide.

Reading a map stops at an unknown key, and the checks between keys need each of them to be right. So what is wrong
is taken out of a copy, which is read again. What may only follow from that surgery is not reported.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from fluxo.schema.problems import Path, Problem, Refused

_ROUNDS = 24
_UNKNOWN_KEY = re.compile(r'There is no key ".*?"\.(?: The nearest is "(.*)"\.)?', re.DOTALL)
_UNKNOWN_NAME = re.compile(r'There is no [^"]*"([^"]*)"')

# By the key of a list: makes a harmless element for the place of a wrong one, given that one and its path.
StandIns = Mapping[str, Callable[[Any, Path], Any]]


def name_missed_by(problem: Problem) -> str | None:
    """Return the name that a problem says does not exist, in lower case."""
    found = _UNKNOWN_NAME.search(problem.message)
    return found[1].casefold() if found else None


def words_in(value: Any) -> Iterator[str]:
    """Yield the keys and texts at any depth, in lower case."""
    if isinstance(value, str):
        yield value.casefold()
    elif isinstance(value, dict | list):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from words_in(inner)


class Salvage:
    def __init__(self, data: Any, read: Callable[[Any], object], stand_ins: StandIns | None = None) -> None:
        """`read` raises `Refused`. Afterwards `is_read` says whether it took the data, or what was left of it."""
        self.problems: list[Problem] = []
        self.lost_words: set[str] = set()  # which the parts that were taken out may have defined
        self.is_read = False
        self._data, self._stand_ins = data, stand_ins or {}
        self._changed: set[Path] = set()
        self._incomplete: set[Path] = set()  # the maps and lists around what was taken out
        for _ in range(_ROUNDS):
            try:
                read(self._data)
            except Refused as refusal:
                if not self._mend(refusal.problems):
                    return
            else:
                self.is_read = True
                return

    def _mend(self, found: list[Problem]) -> bool:
        """Note the problems, and return whether there is another version to read."""
        if not self.problems:
            self._data = _copy(self._data)
        self.problems = list(dict.fromkeys([*self.problems, *filter(self._is_real, found)]))
        # Unknown keys go first: another problem may take out the list that they are in.
        strangers = [(each.path, key[1]) for each in found if (key := _UNKNOWN_KEY.fullmatch(each.message))]
        respelt = [self._respell(*each) for each in strangers]
        if any(respelt):
            return True
        # The deepest go first, while the paths to them still lead there.
        paths = sorted({each.path for each in found}, key=len, reverse=True)
        return sum(map(self._take_out, paths)) > 0

    def _is_real(self, problem: Problem) -> bool:
        path = problem.path
        return not (
            path[:-1] in self._incomplete
            or any(path[: end + 1] in self._changed for end in range(len(path)))
            or name_missed_by(problem) in self.lost_words
        )

    def _holders(self, path: Path) -> list[Any]:
        """Return the map or list that holds each step of the path, as far as the data has it."""
        holders, value = [], self._data
        for step in path:
            steps = range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
            if step not in steps:
                break
            holders.append(value)
            value = value[step]
        return holders

    def _respell(self, path: Path, nearest: str | None) -> bool:
        if len(holders := self._holders(path)) < len(path):
            return False
        value = holders[-1].pop(path[-1])
        if nearest and nearest not in holders[-1]:
            holders[-1][nearest] = value
            self._changed.add((*path[:-1], nearest))
        else:
            self.lost_words.update(words_in(value))
        return True

    def _take_out(self, path: Path) -> bool:
        """Remove the nearest key around the path, unless a list on the way there has a stand-in."""
        holders = self._holders(path)
        for depth in reversed(range(len(holders))):
            holder, step, place = holders[depth], path[depth], path[: depth + 1]
            if isinstance(holder, dict):
                self.lost_words.update(words_in({step: holder.pop(step)}))
            elif depth and (stand_in := self._stand_ins.get(str(path[depth - 1]))):
                if holder[step] == (harmless := stand_in(holder[step], place)):
                    return False
                self.lost_words.update(words_in(holder[step]))
                holder[step] = harmless
            else:
                continue
            self._changed.add(place)
            self._incomplete.update(place[:end] for end in range(depth + 1))
            return True
        return False


def _copy(value: Any) -> Any:
    """Unlike `deepcopy`, this parts what an alias put in two places, and keeps markers as they are."""
    if isinstance(value, dict):
        return {key: _copy(inner) for key, inner in value.items()}
    return [_copy(inner) for inner in value] if isinstance(value, list) else value
