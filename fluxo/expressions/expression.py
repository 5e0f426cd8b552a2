from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from fluxo.expressions import grammar, nodes, wording
from fluxo.expressions.errors import EvaluationError
from fluxo.expressions.scope import Scope
from fluxo.expressions.values import MismatchError, show, truth


@dataclass(slots=True)
class Outcome:
    """What an evaluation gave. The wording is made on demand, since most outcomes are never read."""

    root: nodes.Node
    scope: Scope
    trace: nodes.Trace
    value: Any = None
    error: str | None = None

    @property
    def holds(self) -> bool:
        return self.value is True

    @property
    def clauses(self) -> list[dict[str, str]]:
        """Each clause that was evaluated, innermost first, with its value."""
        return [
            {"clause": node.source, "value": show(self.scope.mask(value))}
            for node, value in self.trace.items()
            if not isinstance(node, nodes.Literal | nodes.ListOf)
        ]

    def why_not(self, name: str = "the condition") -> str:
        """Such as: {Contact.points} was 740, and the condition needs at least 1000."""
        return wording.why_not(self.root, self.trace, self.scope, name)


class Expression:
    def __init__(self, source: str) -> None:
        self.source = source
        self.root = grammar.read(source)
        self.references = tuple(node for node in self.root.walk() if isinstance(node, nodes.Reference))

    def evaluate(self, scope: Scope) -> Outcome:
        return self._run(scope, as_condition=False)

    def test(self, scope: Scope) -> Outcome:
        """Evaluate as a condition: anything but true, false or null is an error."""
        return self._run(scope, as_condition=True)

    def value(self, scope: Scope) -> Any:
        outcome = self.evaluate(scope)
        if outcome.error:
            raise EvaluationError(f"{outcome.error} in {self.source.strip()}")
        return outcome.value

    def _run(self, scope: Scope, as_condition: bool) -> Outcome:
        outcome = Outcome(self.root, scope, {})
        try:
            value = self.root.evaluate(scope, outcome.trace)
            outcome.value = truth(value) if as_condition else value
        except MismatchError as error:
            outcome.error = error.wording.format(*(show(scope.mask(value)) for value in error.values))
        except EvaluationError as error:
            outcome.error = str(error)
        except (ArithmeticError, ValueError):
            outcome.error = "a number or a date is out of range"
        return outcome


@lru_cache(maxsize=4096)
def parse(source: str) -> Expression:
    return Expression(source)
