"""The tree of a parsed expression. Comparisons and calls note themselves in the trace."""

import decimal
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fluxo.expressions.functions import Function
from fluxo.expressions.scope import Scope, member
from fluxo.expressions.values import MismatchError, as_text, equal, need_number, order, truth

_ARITHMETIC = decimal.Context(prec=60, Emax=1000, Emin=-1000)
_OPERATIONS = {
    "+": _ARITHMETIC.add,
    "-": _ARITHMETIC.subtract,
    "*": _ARITHMETIC.multiply,
    "/": _ARITHMETIC.divide,
}
_ORDERS = {"<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}

Trace = dict["Node", Any]


@dataclass(frozen=True, eq=False)
class Node:
    source: str
    operands: tuple["Node", ...]

    def evaluate(self, scope: Scope, trace: Trace) -> Any:
        value = trace[self] = self.compute(scope, trace)
        return value

    def compute(self, scope: Scope, trace: Trace) -> Any:
        raise NotImplementedError

    def walk(self) -> Iterator["Node"]:
        for operand in self.operands:
            yield from operand.walk()
        yield self


@dataclass(frozen=True, eq=False)
class Literal(Node):
    value: Any

    def compute(self, scope: Scope, trace: Trace) -> Any:
        return self.value


@dataclass(frozen=True, eq=False)
class Reference(Node):
    path: tuple[str | int, ...]

    @property
    def root(self) -> str:
        return str(self.path[0])

    def starts_at(self, name: str) -> bool:
        return self.root.casefold() == name.casefold()

    def compute(self, scope: Scope, trace: Trace) -> Any:
        value: Any = scope.values
        for step in self.path:
            value = member(value, step)
        return value


class ListOf(Node):
    def compute(self, scope: Scope, trace: Trace) -> Any:
        return [operand.evaluate(scope, trace) for operand in self.operands]


class And(Node):
    def compute(self, scope: Scope, trace: Trace) -> bool:
        return all(truth(operand.evaluate(scope, trace)) for operand in self.operands)


class Or(Node):
    def compute(self, scope: Scope, trace: Trace) -> bool:
        return any(truth(operand.evaluate(scope, trace)) for operand in self.operands)


class Not(Node):
    def compute(self, scope: Scope, trace: Trace) -> bool:
        return not truth(self.operands[0].evaluate(scope, trace))


class Negative(Node):
    def compute(self, scope: Scope, trace: Trace) -> Any:
        value = self.operands[0].evaluate(scope, trace)
        return None if value is None else _ARITHMETIC.minus(need_number(value))


@dataclass(frozen=True, eq=False)
class Arithmetic(Node):
    operators: tuple[str, ...]

    def compute(self, scope: Scope, trace: Trace) -> Any:
        values = [operand.evaluate(scope, trace) for operand in self.operands]
        if any(value is None for value in values):
            return None
        result, *others = map(need_number, values)
        for operator, other in zip(self.operators, others, strict=True):
            if operator == "/" and not other:
                raise MismatchError("{} cannot be divided by zero", result)
            result = _OPERATIONS[operator](result, other)
        return result


@dataclass(frozen=True, eq=False)
class Comparison(Node):
    operator: str

    def compute(self, scope: Scope, trace: Trace) -> bool:
        left, right = (operand.evaluate(scope, trace) for operand in self.operands)
        if self.operator in _ORDERS:
            return order(left, right, scope.zone) in _ORDERS[self.operator]
        if self.operator in ("==", "!="):
            return equal(left, right, scope.zone) == (self.operator == "==")
        return _is_in(left, right, scope) == (self.operator == "in")


def _is_in(part: Any, whole: Any, scope: Scope) -> bool:
    if whole is None:
        return False
    if isinstance(whole, list | dict):
        return any(equal(part, item, scope.zone) for item in whole)
    if isinstance(whole, str):
        return part is not None and as_text(part) in whole
    raise MismatchError("{} is not a list or text", whole)


@dataclass(frozen=True, eq=False)
class Call(Node):
    function: Function

    def compute(self, scope: Scope, trace: Trace) -> Any:
        return self.function.call(scope, *(operand.evaluate(scope, trace) for operand in self.operands))
