"""Functions on numbers, which are decimal so that money adds up."""

import copy
import decimal
import re
from decimal import Decimal
from functools import lru_cache, reduce
from typing import Any

from fluxo.expressions.errors import MismatchError
from fluxo.expressions.evaluation import Evaluation
from fluxo.expressions.functions.registry import function
from fluxo.expressions.values import ARITHMETIC, as_text, need_list, need_number, need_whole, plain

_MOST_PLACES = 30
_LOCALE = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,2}")
_FORMATTING = 10  # operations


@function()
def number(run: Evaluation, value: Any) -> Decimal | None:
    return None if value is None or value == "" else need_number(value)


@function()
def sum_(run: Evaluation, items: Any) -> Decimal:
    run.spend(elements=2 * len(items := need_list(items)))
    numbers = (need_number(item) for item in items if item is not None and item != "")
    return plain(reduce(ARITHMETIC.add, numbers, Decimal(0)))


def _rounded(value: Any, places: Any) -> Decimal:
    if abs(count := need_whole(places)) > _MOST_PLACES:
        raise MismatchError(f"{{}} is past the limit of {_MOST_PLACES} places", places)
    return plain(need_number(value).quantize(Decimal(1).scaleb(-count), decimal.ROUND_HALF_UP, ARITHMETIC))


@function()
def round_(run: Evaluation, value: Any, places: Any = 0) -> Decimal | None:
    return None if value is None or value == "" else _rounded(value, places)


@lru_cache(maxsize=64)
def _locale(name: str) -> Any:
    import babel  # its data is large, and few workflows need it

    try:
        return babel.Locale.parse(name.replace("-", "_")) if _LOCALE.fullmatch(name) else None
    except (babel.UnknownLocaleError, ValueError):
        return None


@function()
def format_number(run: Evaluation, value: Any, places: Any, locale: Any = None) -> str | None:
    if value is None or value == "":
        return None
    run.spend(_FORMATTING)
    if not (known := _locale(as_text(locale) or "en")):
        raise MismatchError("{} is not a locale such as en, de or nl-BE", locale)
    rounded, pattern = _rounded(value, places), copy.copy(known.decimal_formats[None])
    pattern.frac_prec = (max(need_whole(places), 0),) * 2
    with decimal.localcontext(ARITHMETIC):
        return str(pattern.apply(rounded, known))
