"""Functions on lists and maps. Null counts as an empty one."""

from collections.abc import Hashable, Iterable
from datetime import UTC, date, datetime
from itertools import chain
from typing import Any

from fluxo.expressions.errors import MismatchError
from fluxo.expressions.evaluation import Evaluation, size_of
from fluxo.expressions.functions.registry import function
from fluxo.expressions.values import (
    as_moment,
    as_number,
    as_text,
    is_number,
    need_list,
    need_map,
    need_whole,
    truth,
)


@function(per_element=True)
def map_(run: Evaluation, items: list[Any], value: Iterable[Any]) -> list[Any]:
    return run.collect(value)


@function(per_element=True)
def filter_(run: Evaluation, items: list[Any], condition: Iterable[Any]) -> list[Any]:
    return [item for holds, item in zip(condition, items, strict=True) if truth(holds)]


def _sort_keys(run: Evaluation, values: list[Any]) -> list[Any]:
    """The values in a form that Python orders as `<` does. None of them is null."""
    run.spend(len(values))
    if all(isinstance(value, str) for value in values) or all(isinstance(value, bool) for value in values):
        return values
    model = next((value for value in values if is_number(value) or isinstance(value, date)), None)
    keys: list[Any] = []
    for value in values:
        if model is None and not isinstance(value, str):
            raise MismatchError("{} cannot be put in order", value)
        if model is None:
            continue
        key = as_number(value) if is_number(model) else as_moment(value, run.zone)
        if key is None:
            raise MismatchError("{} cannot be compared with {}", value, model)
        keys.append(key.astimezone(UTC) if isinstance(key, datetime) else key)
    return keys


@function(per_element=True)
def sort(run: Evaluation, items: Any, by: Iterable[Any] | None = None) -> list[Any]:
    items = need_list(items)
    values = items if by is None else run.collect(by)
    present = [index for index, value in enumerate(values) if value is not None]
    keys = dict(zip(present, _sort_keys(run, [values[index] for index in present]), strict=True))
    last = [item for item, value in zip(items, values, strict=True) if value is None]
    return [items[index] for index in sorted(keys, key=keys.__getitem__)] + last


def _extreme(run: Evaluation, choose: Any, first: Any, others: tuple[Any, ...]) -> Any:
    values = [value for value in ((first, *others) if others else need_list(first)) if value is not None]
    keys = _sort_keys(run, values)
    return values[choose(range(len(values)), key=keys.__getitem__)] if values else None


@function()
def min_(run: Evaluation, items: Any, *others: Any) -> Any:
    return _extreme(run, min, items, others)


@function()
def max_(run: Evaluation, items: Any, *others: Any) -> Any:
    return _extreme(run, max, items, others)


def _identity(run: Evaluation, value: Any) -> Hashable:
    """What equal values share: 1 and 1.0, or maps with their keys in another order, but not 1, "1" and true."""
    if isinstance(value, list | dict):
        run.spend(len(value) / 2)
        if isinstance(value, list):
            return tuple(_identity(run, item) for item in value)
        return frozenset((key, _identity(run, item)) for key, item in value.items())
    if isinstance(value, bool):
        return bool, value
    if is_number(value):
        # As text, since a sender can choose numbers whose hashes collide, which makes a set quadratic.
        mantissa, _, exponent = f"{as_number(value):e}".partition("e")
        return (int, mantissa.rstrip("0").rstrip("."), exponent) if value else 0
    return value.astimezone(UTC) if isinstance(value, datetime) else value


@function(per_element=True)
def group_by(run: Evaluation, items: list[Any], key: Iterable[Any]) -> list[dict[str, Any]]:
    groups: dict[Hashable, dict[str, Any]] = {}
    for value, item in zip(run.collect(key), items, strict=True):
        groups.setdefault(_identity(run, value), {"key": value, "items": []})["items"].append(item)
    result = list(groups.values())
    run.make(size_of(result))
    return result


@function()
def unique(run: Evaluation, items: Any) -> list[Any]:
    run.spend(len(items := need_list(items)))
    firsts: dict[Hashable, Any] = {}
    for item in items:
        firsts.setdefault(_identity(run, item), item)
    return list(firsts.values())


@function()
def reverse(run: Evaluation, items: Any) -> list[Any]:
    run.spend(elements=len(items := need_list(items)))
    return items[::-1]


@function()
def flatten(run: Evaluation, items: Any) -> list[Any]:
    run.spend(elements=len(items := need_list(items)))
    parts = [item if isinstance(item, list) else [item] for item in items]
    run.spend(elements=sum(map(len, parts)))
    return list(chain.from_iterable(parts))


@function(reads=False)
def slice_(run: Evaluation, whole: Any, start: Any, end: Any = None) -> Any:
    if whole is None:
        return None
    if isinstance(whole, dict):
        raise MismatchError("{} is not a list or text", whole)
    run.read((start, end))
    bounds = slice(*(None if bound is None else need_whole(bound) for bound in (start, end)))
    part = (whole if isinstance(whole, list) else as_text(whole))[bounds]
    run.spend(size=len(part) * (8 if isinstance(part, list) else 1))
    return part


@function(in_pairs=True, reads=False)
def object_(run: Evaluation, *pairs: Any) -> dict[str, Any]:
    run.collect(pairs)
    for name in pairs[::2]:
        if name is None or isinstance(name, list | dict):
            raise MismatchError("{} cannot be the name of a field", name)
    return dict(zip(map(as_text, pairs[::2]), pairs[1::2], strict=True))


@function()
def keys(run: Evaluation, value: Any) -> list[str]:
    run.spend(elements=len(value := need_map(value)))
    return list(value)


@function(reads=False)
def values(run: Evaluation, value: Any) -> list[Any]:
    run.spend(elements=len(value := need_map(value)))
    return list(value.values())


@function(reads=False)
def merge(run: Evaluation, first: Any, *others: Any) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for each in first if isinstance(first, list) and not others else (first, *others):
        run.spend(elements=1 + len(each := need_map(each)))
        merged |= each
    run.make(size_of(merged))
    return merged
