"""Functions that test a value or choose one."""

import hashlib
from typing import Any

from fluxo.expressions.errors import EvaluationError, MismatchError
from fluxo.expressions.evaluation import Evaluation
from fluxo.expressions.functions.registry import Deferred, function
from fluxo.expressions.values import as_text, equal, order, truth

_QUICK_COMPARISONS = 32  # as many of Python's own take as long as one operation


def _folded(value: Any) -> str:
    return as_text(value).casefold()


def _is_plain_search(run: Evaluation, whole: Any, part: Any) -> bool:
    """Pays for a search of the list or map, and says whether Python's own `in` can do it."""
    is_plain = type(part) in (str, int) and set(map(type, whole)) <= {type(part)}
    if run.elements:
        run.spend(len(whole) / (_QUICK_COMPARISONS if is_plain else 1))
        run.read([part] if is_plain else [part, whole])
    return is_plain


def is_in(run: Evaluation, part: Any, whole: Any) -> bool:
    """The operator `in`."""
    if whole is None:
        return False
    if isinstance(whole, list | dict):
        if _is_plain_search(run, whole, part):
            return part in whole
        return any(equal(part, item, run.zone) for item in whole)
    if not isinstance(whole, str):
        raise MismatchError("{} is not a list or text", whole)
    run.read([part, whole])
    return part is not None and as_text(part) in whole


@function(reads=False)
def contains(run: Evaluation, whole: Any, part: Any) -> bool:
    if whole is None or part is None:
        return False
    wanted = _folded(part)
    if not isinstance(whole, list | dict):
        run.read([part, whole])
        return wanted in _folded(whole)
    if not _is_plain_search(run, whole, part):
        return any(_folded(item) == wanted or equal(item, part, run.zone) for item in whole)
    run.read([whole])
    return wanted in map(str.casefold, whole) if isinstance(part, str) else part in whole


@function(deferred=("then", "otherwise"), reads=False)
def if_(run: Evaluation, condition: Any, then: Deferred, otherwise: Deferred) -> Any:
    return then() if truth(condition) else otherwise()


@function()
def starts_with(run: Evaluation, text: Any, start: Any) -> bool:
    return text is not None and start is not None and _folded(text).startswith(_folded(start))


@function()
def ends_with(run: Evaluation, text: Any, end: Any) -> bool:
    return text is not None and end is not None and _folded(text).endswith(_folded(end))


@function()
def between(run: Evaluation, value: Any, low: Any, high: Any) -> bool:
    return order(value, low, run.zone) in (0, 1) and order(value, high, run.zone) in (-1, 0)


@function(reads=False)
def empty(run: Evaluation, value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


@function(reads=False)
def length(run: Evaluation, value: Any) -> int:
    return len(value if isinstance(value, list | dict) else as_text(value))


@function(reads=False)
def coalesce(run: Evaluation, first: Any, *others: Any) -> Any:
    return next((value for value in (first, *others) if value is not None), None)


@function()
def bucket(run: Evaluation, value: Any, test_name: Any) -> int | None:
    if value is None:
        return None
    digest = hashlib.sha256(f"{as_text(test_name)}:{as_text(value)}".encode()).digest()
    return int.from_bytes(digest[:8], "big") % 100


@function()
def campaign_link(run: Evaluation, name: Any) -> str:
    if run.scope.campaign_link is None:
        raise EvaluationError("campaign_link needs a contact, and this event has none")
    return run.scope.campaign_link(as_text(name))
