"""Changes single references and texts in an expression or a template, and leaves the rest as it was written."""

from collections.abc import Mapping

from fluxo.expressions.expression import Expression
from fluxo.expressions.nodes import Node, Reference
from fluxo.expressions.templates import Template


def rewritten(parsed: Expression | Template, sources: Mapping[Node, str]) -> str:
    """Return the source with another one in the place of each of these nodes."""
    if isinstance(parsed, Expression):
        return parsed.source.replace(parsed.root.source, _of_node(parsed.root, sources), 1)
    return "".join(_of_part(part, sources) for part in parsed.parts)


def _of_part(part: str | Expression, sources: Mapping[Node, str]) -> str:
    if isinstance(part, str):
        return part.replace("{", "{{").replace("}", "}}")
    is_plain = isinstance(part.root, Reference) and part.source == part.root.source
    return rewritten(part, sources) if is_plain else f"{{={rewritten(part, sources)}}}"


def _of_node(node: Node, sources: Mapping[Node, str]) -> str:
    if node in sources:
        return sources[node]
    done, rest = "", node.source
    for operand in node.operands:
        between, _, rest = rest.partition(operand.source)
        done += between + _of_node(operand, sources)
    return done + rest


def write_text(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def with_step(reference: Reference, position: int, name: str) -> str:
    """Write the reference with another name at one position of its path."""
    root, *steps = (name if index == position else step for index, step in enumerate(reference.path))
    return f"{{{root}{''.join(map(_write_step, steps))}}}"


def _write_step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if step.replace("-", "_").isidentifier() else f"[{write_text(step)}]"
