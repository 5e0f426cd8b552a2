from typing import Any


class ExpressionError(ValueError):
    pass


class ExpressionSyntaxError(ExpressionError):
    def __init__(self, problem: str, offset: int) -> None:
        self.problem = problem
        self.offset = offset
        super().__init__(f"{problem} at position {offset + 1}")


class EvaluationError(ExpressionError):
    pass


class MismatchError(EvaluationError):
    """A value is of no use where it stands. The error carries the values, to be masked before they are worded."""

    def __init__(self, wording: str, *values: Any) -> None:
        super().__init__(wording)
        self.wording, self.values = wording, values
        self.node: Any = None  # the clause that could not use them
