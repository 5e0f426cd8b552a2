"""Says in plain words which clause kept a condition from holding."""

from fluxo.expressions import nodes
from fluxo.expressions.scope import Scope
from fluxo.expressions.values import show

_NEEDS = {
    "==": "",
    "!=": "anything but ",
    "<": "less than ",
    "<=": "at most ",
    ">": "more than ",
    ">=": "at least ",
    "in": "one of ",
    "not in": "none of ",
}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def why_not(node: nodes.Node, trace: nodes.Trace, scope: Scope, name: str) -> str:
    def was(part: nodes.Node) -> str:
        return f"{part.source} was {'missing' if trace[part] is None else show(scope.mask(trace[part]))}"

    if isinstance(node, nodes.And):
        return why_not(next(part for part in node.operands if not trace[part]), trace, scope, name)
    if isinstance(node, nodes.Or):
        return "; ".join(why_not(part, trace, scope, "one alternative") for part in node.operands)
    if isinstance(node, nodes.Comparison):
        (left, right), operator = node.operands, node.operator
        if isinstance(left, nodes.Literal) and operator in _MIRRORED:
            left, right, operator = right, left, _MIRRORED[operator]
        if not isinstance(left, nodes.Literal):
            wanted = show(scope.mask(trace[right]))
            if right.source != wanted and not isinstance(right, nodes.Literal | nodes.ListOf):
                wanted += f" ({right.source})"
            return f"{was(left)}, and {name} needs {_NEEDS[operator]}{wanted}"
    if isinstance(node, nodes.Reference):
        return f"{was(node)}, and {name} needs it to be true"
    seen = {part.source: part for part in node.walk() if isinstance(part, nodes.Reference) and part in trace}
    values = ", ".join(map(was, seen.values()))
    return f"{values}, and {name} needs {node.source}" if values else f"{name} needs {node.source}"
