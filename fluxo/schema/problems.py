"""The errors for wrong input. They list every problem, each with its path."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Path = tuple[str | int, ...]


def value_at(data: Any, path: Path) -> Any:
    for step in path:
        data = data[step]
    return data


@dataclass(frozen=True)
class Problem:
    path: Path
    message: str
    is_warning: bool = False

    @property
    def where(self) -> str:
        """Write the path as users read it, such as Shipment.Lines[0].Quantity."""
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).lstrip(".")

    def under(self, *prefix: str | int) -> "Problem":
        return Problem((*prefix, *self.path), self.message, self.is_warning)

    def as_json(self) -> dict[str, str]:
        return {"path": self.where, "message": self.message}

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.path else self.message


class Refused(Exception):
    """The input is wrong. Commands, the API and the console show the problems as they are."""

    def __init__(self, *problems: Problem | str) -> None:
        self.problems = [
            Problem((), problem) if isinstance(problem, str) else problem for problem in problems
        ]
        super().__init__("\n".join(map(str, self.problems)))


class Conflict(Refused):
    """The input is valid, but the current state does not allow the operation."""


def unknown(what: str, name: str, known: Iterable[str], within: str = "") -> str:
    names = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold()[:200], names, n=1)
    opening = f"{within} has" if within else "There is"
    return f'{opening} no {what} "{name[:200]}".' + (
        f' The nearest is "{names[nearest[0]]}".' if nearest else ""
    )
