"""The functions that an expression can call. Importing a module here registers its functions."""

from fluxo.expressions.functions import conditions, dates, formats, lists, numbers, tables, text  # noqa: F401
from fluxo.expressions.functions.conditions import is_in
from fluxo.expressions.functions.registry import FUNCTIONS, Function
from fluxo.expressions.functions.text import compile_pattern

__all__ = ["FUNCTIONS", "Function", "compile_pattern", "is_in"]
