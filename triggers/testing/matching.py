"""Holds what happened against what a test expects."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fluxo.masking import MASK
from fluxo.schema.problems import Path

ABSENT = object()


@dataclass(frozen=True)
class Mismatch:
    path: Path
    expected: Any
    got: Any  # or ABSENT


def mismatches(expected: Any, got: Any, path: Path = ()) -> Iterator[Mismatch]:
    """Lists must be whole and in order. Maps need only the expected keys, and a mask stands for anything."""
    if isinstance(expected, dict) and isinstance(got, dict):
        for key, value in expected.items():
            yield from mismatches(value, got.get(key, None if value is None else ABSENT), (*path, key))
    elif isinstance(expected, list) and isinstance(got, list) and len(expected) == len(got):
        for index, pair in enumerate(zip(expected, got, strict=True)):
            yield from mismatches(*pair, (*path, index))
    elif not _is_same(expected, got):
        yield Mismatch(path, expected, got)


def _is_same(expected: Any, got: Any) -> bool:
    if isinstance(expected, str) and MASK in expected:
        return expected == MASK or (isinstance(got, str) and _fits(expected.split(MASK), got))
    return bool(expected == got) and isinstance(expected, bool) == isinstance(got, bool)


def _fits(parts: list[str], text: str) -> bool:
    first, *between, last = parts
    if not text.startswith(first):
        return False
    position = len(first)
    for part in between:
        if (position := text.find(part, position)) < 0:
            return False
        position += len(part)
    return text.endswith(last, position)
