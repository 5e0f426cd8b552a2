"""Several files, or a folder, read as one document."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from fluxo.core.definitions import yaml_file
from fluxo.schema.problems import Problem, Refused

_SUFFIXES = (".yaml", ".yml", ".json")


class Files:
    def __init__(self, paths: Sequence[Path]) -> None:
        """Raises `Refused` for what cannot be read or merged, naming each file."""
        self.data: dict[str, Any] = {}
        self.empty: list[Path] = []
        self._documents: dict[Path, yaml_file.Document] = {}
        problems: list[str] = []
        for file in dict.fromkeys(file for path in paths for file in _files_at(path)):
            try:
                with file.open("rb") as stream:
                    content = stream.read(yaml_file.MAX_BYTES + 1)
                document = self._documents[file] = yaml_file.Document(content)
                if not content.strip():
                    self.empty.append(file)
                problems += self._merge(file, document)
            except Refused as refusal:
                problems += [f"{file}: {problem}" for problem in refusal.problems]
        if problems:
            raise Refused(*problems)

    def _merge(self, file: Path, document: yaml_file.Document) -> Iterator[str]:
        if not isinstance(document.data, dict | None):
            raise Refused(
                "This is not a Fluxo file: it must be a map with keys such as `fluxo` and `workflows`."
            )
        for key, value in (document.data or {}).items():
            held = self.data.get(key)
            if isinstance(held, dict) and isinstance(value, dict):
                clashes = [(key, name) for name in value if held.get(name, value[name]) != value[name]]
                self.data[key] = held | value
            elif held is None:
                clashes, self.data[key] = [], value
            else:
                clashes = [] if value in (None, held) else [(key,)]
            for path in clashes:
                first = next(name for name, each in self._documents.items() if path in each.lines)
                other = f"{first}, line {self._documents[first].lines[path]}"
                yield f"{file}: line {document.lines[path]}: {Problem(path, f'This is also in {other}, and differs.')}"

    @cached_property
    def _places(self) -> dict[str, tuple[Path, int]]:
        return {
            Problem(path, "").where: (file, line)
            for file, document in reversed(self._documents.items())
            for path, line in document.lines.items()
        }

    def _place_of(self, where: str) -> tuple[Path, int] | None:
        while where and where not in self._places:
            where = where[: max(where.rfind("."), where.rfind("["), 0)]
        return self._places[where] if where else None

    def locate(self, problem: dict[str, str]) -> str:
        """Write a problem, as the API gives it, behind the file and line of the nearest key."""
        place = self._place_of(problem["path"])
        return ": ".join(
            filter(None, (place and f"{place[0]}: line {place[1]}", problem["path"], problem["message"]))
        )

    def in_order(self, problems: list[Problem]) -> list[str]:
        """Locate the problems, and sort them by file and line."""
        ordered = sorted(problems, key=lambda problem: self._place_of(problem.where) or ())
        return [self.locate(problem.as_json()) for problem in ordered]


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _SUFFIXES
        and not file.is_dir()
        and not file.name.endswith(".schema.json")
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    if not found:
        raise Refused(f"{path} holds no .yaml, .yml or .json file.")
    return found
